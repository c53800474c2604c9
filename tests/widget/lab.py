"""A notebook in JupyterLab, driven through Chromium.

``python -m tests.widget.lab`` takes the book's picture of the widget, ``book/_static/ask.png``.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from PIL import Image, ImageDraw

ROOT = Path(__file__).resolve().parents[2]
HUNG = 600_000  # Milliseconds. Only a hung kernel takes that long, however busy the machine.
CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@contextmanager
def notebook(folder, *cells):
    """The page of a notebook with those cells, served on this machine from that folder."""
    from jupyter_server.serverapp import list_running_servers
    from playwright.sync_api import expect, sync_playwright

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    book = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel
    )
    nbformat.write(book, folder / "project.ipynb")
    private = str(folder / ".jupyter")
    names = "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR", "PRO_COMPANION_CACHE"
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"),
        f"--IdentityProvider.token={secrets.token_hex()}",
        "--LabApp.extension_manager=readonly",  # With the next two, it fetches nothing.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = os.environ | dict.fromkeys(names, private) | {"PYTHONPATH": str(ROOT)}
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=environment
    )
    try:
        while not any(Path(private).glob("jpserver-*-open.html")):
            assert server.poll() is None, "JupyterLab did not start."
            time.sleep(0.2)
        (running,) = list_running_servers(private)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, timeout=HUNG)
            page = browser.new_page(viewport={"width": 1280, "height": 1400})
            page.set_default_timeout(HUNG)
            expect.set_options(timeout=HUNG)
            page.goto(f"{running['url']}lab/tree/project.ipynb?token={running['token']}")
            yield page
    finally:
        server.terminate()
        server.wait()


def run(page, cell):
    """Run one cell once the kernel is ready, wait for its end, and give its output."""
    panel = "window.jupyterapp?.shell.currentWidget"
    page.wait_for_function(f"{panel}?.sessionContext?.kernelDisplayStatus === 'idle'")
    page.evaluate(
        f"""async () => {{
            jupyterapp.shell.currentWidget.content.activeCellIndex = {cell};
            await jupyterapp.commands.execute("notebook:run-cell");
        }}"""
    )
    return page.locator(".jp-Notebook .jp-CodeCell").nth(cell).locator(".jp-OutputArea")


def landscapes(folder, n):
    """Drawn pictures. Bit 0 of each one's number says whether it has a sun, and bit 1 a lake."""
    folder.mkdir()
    for i in range(n):
        image = Image.new("RGB", (960, 640), (135 - i, 195, 235))
        draw = ImageDraw.Draw(image)
        if i & 1:
            draw.ellipse((700 - 5 * i, 60, 840 - 5 * i, 200), "gold")
        draw.polygon([(0, 440), (280 + 9 * i, 160), (640, 440)], "slategray")
        draw.rectangle((0, 420, 960, 640), "forestgreen")
        if i & 2:
            draw.ellipse((420, 470, 900, 600), "royalblue")
        image.save(folder / f"{i:02}.png")


PICTURED = """
import pandas as pd
import pro_companion as pc

questions = pd.DataFrame({"item": range(12), "label": "lake"})
questions["description"] = "A lake or a pond, but not the sea"
questions["path"] = [f"photos/{i:02}.png" for i in range(12)]
pc.ask(questions, "answers.csv", "p1")
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, notebook(Path(name), PICTURED) as page:
        landscapes(Path(name, "photos"), 12)
        card = run(page, 0).locator(".pc-ask")
        for done, key in enumerate("nny", 1):
            card.press(key)
            card.get_by_text(f"{done} of 12").wait_for()
        card.screenshot(path=ROOT / "book/_static/ask.png")
