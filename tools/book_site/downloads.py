"""The site's ``downloads`` folder: the wheel, each page as a plain notebook, and their zip."""

import json
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

import nbformat
from docutils import nodes
from hatchling.builders.wheel import WheelBuilder
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxRole
from sphinx.util.osutil import relative_uri

import pro_companion

from . import buttons, notebooks

WHEEL = f"pro_companion-{pro_companion.__version__}-py3-none-any.whl"
FILES = {"wheel": WHEEL, "notebooks": "notebooks.zip"}
LINK = re.compile(rf"(?<=\]\(){notebooks.SITE}/\w+/([^#)]+)#?([^)]*)")


class Link(SphinxRole):
    """``{site-file}`wheel``` or ``{site-file}`notebooks```: a link that shows the file's name."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        if self.text not in FILES:
            message = f"site-file takes {' or '.join(FILES)}, not {self.text!r}."
            return [], [self.inliner.reporter.error(message, line=self.lineno)]
        name = FILES[self.text]
        address = relative_uri(self.env.docname, f"downloads/{name}")
        return [nodes.reference("", "", nodes.literal(text=name), refuri=address)], []


def addressed(text: str, repository: str, sections: Mapping[str, Mapping[str, str]]) -> str:
    """A notebook that leads to the repository's site, or with no repository to the files beside it.

    That is for the zip and Colab. The download button knows where the site lies, and says so.
    ``sections`` has what ``notebooks.sections`` gives for each page.
    """

    def beside(link: re.Match[str]) -> str:
        section = sections.get(link[1], {}).get(link[2])
        return link[1].replace(".html", ".ipynb") + (f"#{section}" if section else "")

    folder = f"{notebooks.SITE}/downloads"
    if not repository:
        return LINK.sub(beside, text).replace(folder, "file:.")
    owner, name = repository.split("/")[-2:]
    text = text.replace(f'"{folder}', f'"{repository}/raw/{buttons.BRANCH}')
    return text.replace(notebooks.SITE, f"https://{owner}.github.io/{name}")


def write(app: Sphinx, error: Exception | None) -> None:
    """Fill the folder, from the pages that have just been built."""
    if error or app.builder.name != "html":
        return
    folder = Path(app.outdir, "downloads")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    [wheel] = WheelBuilder(str(app.srcdir)).build(directory=str(folder), versions=["standard"])
    works = notebooks.bibliography(Path(app.outdir, "book/bibliography.html"))
    pages = {page: Path(app.outdir, f"{page}.html") for page in sorted(app.env.found_docs)}
    sections = {html.name: notebooks.sections(html) for html in pages.values()}

    with zipfile.ZipFile(folder / FILES["notebooks"], "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(wheel, WHEEL)
        for page, html in pages.items():
            stored = nbformat.v4.new_notebook()
            if buttons.is_chapter(app, page):
                stored = nbformat.read(app.env.doc2path(page), 4)
            text = nbformat.writes(notebooks.plain(stored, html, WHEEL, works))
            name = f"{html.stem}.ipynb"
            archive.writestr(name, addressed(text, buttons.repository(app), sections))
            # A page opened from file:// may load a script, but can neither fetch nor save a file.
            script = f"saveChapter({json.dumps(name)}, {json.dumps(text)});"
            (folder / f"{name}.js").write_text(script, encoding="utf-8")
