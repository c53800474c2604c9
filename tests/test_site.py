"""The built book, in Chromium with no network. ``make test`` builds it first."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv
import zipfile
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urljoin, urlparse
from urllib.request import url2pathname

import nbformat
import pytest
import yaml

import pro_companion

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "_build" / "html"
PAGES = re.findall(r"(?:file|root): (book/\S+)", (ROOT / "_toc.yml").read_text())
HUNG = 600_000  # Milliseconds. Only a hung browser takes that long, however busy the machine.
PHONE = {"width": 390, "height": 800}
LAPTOP = {"width": 1280, "height": 800}
LABEL_PIXELS = 9.5 * 120 / 72  # The font size and dots an inch of plots.use_book_style.
EQUATIONS = "article mjx-container[display=true]"
TABLES = "article :has(> table.table, > table.dataframe)"
LOSES_ITS_NAMES = """{
    const row = e.querySelector('tbody tr');
    row.lastElementChild.scrollIntoView({inline: 'end', behavior: 'instant'});
    const names = [...row.querySelectorAll(':scope > :first-child, :scope > th')];
    const boxes = [...names, row.lastElementChild].map(cell => cell.getBoundingClientRect());
    const inOrder = boxes.every((box, i) => box.left + 1 >= (i ? boxes[i - 1].right : 1));
    const inView = inOrder && boxes.at(-1).right <= innerWidth;
    return row.cells.length > 1 && !inView && e.textContent.trim().slice(0, 80);
}"""
LOSES_ITS_HEADINGS = """{
    const box = e.parentElement;
    box.scrollTo({top: 1e6, left: 1e6, behavior: 'instant'});
    const frame = box.getBoundingClientRect();
    const heads = [...e.querySelectorAll('thead th[colspan]:last-child > span, thead')];
    const [head, ...spans] = heads.map(heading => heading.getBoundingClientRect());
    const inView = head.top + 1 >= frame.top && spans.every(span => span.left >= frame.left);
    return !inView && e.textContent.trim().slice(0, 80);
}"""
BREAKS = """[...e.childNodes].flatMap(node => [...(node.data ?? '').matchAll(/{}/g)].filter(m => {{
    const range = new Range();
    range.setStart(node, m.index);
    range.setEnd(node, m.index + m[0].length);
    return range.getClientRects().length > 1;
}})).join()"""
RAW = r"\bnan\b|-0\.0+\b(?![.\d])|hamming_of_none|processor_seconds"
MYST = r"\{(glue|doc|ref|numref|term|eq|cite|prf|exercise|solution|literalinclude)\b[\w:-]*\}"
pytestmark = pytest.mark.site


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    if not program or not SITE.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium and `make book`")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=program, timeout=HUNG).new_context(
            viewport=PHONE, offline=True
        )
        context.set_default_timeout(HUNG)
        yield context


@pytest.fixture
def page(browser):
    """A tab the size of a phone, in which no script may fail."""
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    yield page
    page.close()
    # A browser lets no file fetch another, so there the search gives no excerpts.
    assert [stack for stack in errors if "Failed to fetch" not in stack] == []


def visit(page, name):
    page.goto((SITE / f"{name}.html").as_uri())
    page.evaluate("window.MathJax?.startup?.promise")


def each(page, selector, expression):
    """Uses the browser's selectors: Playwright's own take seconds on a page of equations."""
    return page.evaluate(f"s => [...document.querySelectorAll(s)].map(e => {expression})", selector)


def unfold(page):
    """Open every solution and hidden cell, and let the page lay itself out again."""
    each(page, "article details", "e.open = true")
    each(page, "article .toggle-hidden", "e.classList.remove('toggle-hidden')")
    for _ in range(4):
        page.evaluate("new Promise(requestAnimationFrame)")


def cut_off(page, selector):
    """The start of the text of each element that is wider than its box."""
    wide = "e.scrollWidth > e.clientWidth + 1 && e.textContent.trim().slice(0, 80)"
    return list(filter(None, each(page, selector, wide)))


@cache
def anchors(path):
    return set(re.findall(r'\bid="([^"]+)"', path.read_text(encoding="utf-8")))


def dead(link):
    url = urlparse(link)
    path, fragment = Path(url2pathname(url.path)), unquote(url.fragment)
    return not path.exists() or bool(fragment and fragment not in anchors(path))


def check_that_it_is_whole(page, name):
    assert each(page, "mjx-merror", "e.dataset.mjxError") == []
    assert each(page, "article .math:not(:has(mjx-container))", "e.textContent") == []
    assert all(each(page, "article img", "e.naturalWidth > 0 && e.alt.length > 0"))
    links = set(each(page, "a[href]", "e.href"))
    assert [link for link in links if link.startswith("file:") and dead(link)] == []
    assert not re.search(rf"{MYST}|\$\$", page.inner_text("article.bd-article"))
    outputs = each(page, "article .cell_output", "e.textContent")
    assert re.findall(RAW, " ".join(outputs)) == []
    is_chapter = (ROOT / f"{name}.ipynb").exists()
    assert page.locator("button.btn-download-chapter").count() == is_chapter


def check_on_a_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert cut_off(page, EQUATIONS) == []

    each(page, "article button.enlarge", "e.click()")
    scales = each(page, "article img", "e.getBoundingClientRect().width / e.naturalWidth")
    assert all(LABEL_PIXELS * scale >= 12 for scale in scales)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    each(page, "article button.enlarge", "e.click()")

    assert list(filter(None, each(page, "article table:has(tbody tr)", LOSES_ITS_NAMES))) == []
    assert list(filter(None, each(page, "article .scrolls table", LOSES_ITS_HEADINGS))) == []
    assert list(filter(None, each(page, "article table.dataframe th", BREAKS.format(r"\w+")))) == []
    assert cut_off(page, "article .cell_output pre") == []
    assert len(each(page, "article .scroll-hint", "1")) >= len(cut_off(page, TABLES))


def check_on_a_laptop(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= LAPTOP["width"]
    assert cut_off(page, f"{EQUATIONS}, {TABLES}, article pre, article .output") == []
    assert list(filter(None, each(page, "article td", BREAKS.format(r"\S+\s±\s\S+")))) == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_whole_and_fits_a_phone_and_a_laptop(page, name):
    failed = []
    page.on("requestfailed", lambda request: failed.append(request.url))
    visit(page, name)
    unfold(page)
    assert failed == []
    check_that_it_is_whole(page, name)
    check_on_a_phone(page)
    page.set_viewport_size(LAPTOP)
    unfold(page)
    check_on_a_laptop(page)


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("symmetric loss", "ranking.html"),
        ("pearson", "pu.priors.pearson"),
        ("LabelRanker", "api.html"),
        ("u-PRO", "pairwise.html"),
        ("how many answers", "project.html"),
        ("when to stop", "project.html"),
    ],
)
def test_search_puts_the_answer_among_the_first_three(page, words, found):
    page.goto((SITE / "search.html").as_uri() + f"?q={words}")
    page.wait_for_selector("#search-results .search-summary:not(:empty)")
    assert any(found in link for link in each(page, "#search-results li > a", "e.href")[:3])


def test_the_contents_of_the_api_show_each_methods_name(page):
    page.set_viewport_size(LAPTOP)
    visit(page, "book/api")
    assert "fit()" in each(page, ".page-toc a", "e.textContent.trim()")


def test_a_chapter_leads_to_the_source_of_what_it_calls(page):
    visit(page, "book/project")
    page.click(".chapter-functions a[href$='audit.corrected']")
    page.click("[id='pro_companion.answers.audit.corrected'] .viewcode-link")
    assert "def corrected(" in page.inner_text("#corrected")


def test_every_entry_leads_to_its_source_and_back(page):
    visit(page, "book/api")
    entries = "dl.py:is(.method, .function, .class) > dt:not(:has(.viewcode-link))"
    assert each(page, entries, "e.id") == []
    [link] = each(page, "[id='pro_companion.LabelRanker.save'] a:has(.viewcode-link)", "e.href")
    page.goto(link)
    assert "def save(" in each(page, ":target", "e.textContent")[0]

    back = [
        urljoin(source.as_uri(), link)
        for source in SITE.glob("_modules/**/*.html")
        for link in re.findall(r'"viewcode-back" href="([^"]+)"', source.read_text("utf-8"))
    ]
    assert back and list(filter(dead, back)) == []


def test_the_sidebar_follows_the_chapter_and_hides_without_cutting_the_text(page):
    page.set_viewport_size({"width": 1366, "height": 768})
    for name in ("book/start", "book/contributing", "book/ranking"):
        visit(page, name)
        entry = page.locator(".bd-docs-nav a.current").bounding_box()
        assert 0 <= entry["y"] <= 768 - entry["height"]
    page.click(".bd-header-article .primary-toggle")
    page.wait_for_selector(".bd-sidebar-primary", state="hidden")
    assert page.locator("article h1").bounding_box()["x"] > 0


def press(page, control, *keys):
    page.locator(control).first.focus()
    for key in keys:
        page.keyboard.press(key)


def shown(page, figure, panel):
    return each(page, f"#explorer-{figure} .explorer-panels > :{panel} output", "e.textContent")


def test_unequal_frequencies_mislead_u_pro_and_a_biased_coin_the_unweighted_loss(page):
    visit(page, "book/explore")

    def right():
        return [text.endswith("✓") for text in shown(page, "ties", "last-child")[-2:]]

    assert right() == [True, True]
    press(page, "[name=ties-0]", "End")
    assert right() == [True, False]
    assert shown(page, "ties", "last-child")[:3] == ["0.60", "0.20", "0.10"]
    page.click("#explorer-ties [type=reset]")
    page.wait_for_selector("#explorer-ties .wrong", state="detached")
    page.get_by_role("slider", name="Ties that go to the label listed first").press("End")
    assert right() == [False, True]


def test_the_deficit_decides_which_estimators_are_exact(page):
    visit(page, "book/explore")

    def exact():
        return [text == "exact" for text in shown(page, "deficit", "last-child")]

    assert exact() == [True, False, True, True]
    press(page, "[name=deficit-0]", "ArrowRight", "ArrowRight")
    assert shown(page, "deficit", "first-child") == ["0.30"] * 3
    press(page, "[name=deficit-1]", "ArrowRight")
    assert shown(page, "deficit", "first-child") == ["0.30", "0.80", "0.60"]
    risks = shown(page, "deficit", "nth-child(2)")
    assert exact() == [False, False, True, True]
    press(page, "[name=deficit-2]", "ArrowRight")
    assert exact() == [False, False, False, True]

    visit(page, "book/deleted-labels")
    table = page.locator("table.dataframe", has_text="even, 80%")
    assert table.locator("td:last-child").all_inner_texts()[:4] == risks


def test_an_answer_moves_the_posterior_by_bayes_rule(page):
    visit(page, "book/explore")
    assert shown(page, "posterior", "last-child") == ["0.60", "0.20", "0.10"]
    press(page, "[name=posterior-3]", "ArrowRight")  # Yes, there is sun.
    sun = 0.1 * 0.9 / (0.1 * 0.9 + 0.9 * 0.05)
    assert shown(page, "posterior", "last-child") == ["0.60", "0.20", f"{sun:.2f}"]
    widths = each(page, "#explorer-posterior .track div", "parseFloat(e.style.width)")
    assert widths[-1] == pytest.approx(100 * sun, abs=0.1)


def download(page, button, folder):
    page.click(".dropdown-download-buttons > button")
    with page.expect_download() as started:
        page.click(f".dropdown-download-buttons {button}")
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def python_with_an_old_companion(folder):
    """A new environment that has every package of this one, but a stub for the companion."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "pro_companion" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    about = "pro_companion-0.0.1.dist-info"
    files = {
        "pro_companion/__init__.py": "__version__ = '0.0.1'",
        f"{about}/METADATA": "Metadata-Version: 2.1\nName: pro-companion\nVersion: 0.0.1\n",
    }
    files[f"{about}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{about}/RECORD"])
    for name, text in files.items():
        (packages / name).parent.mkdir(exist_ok=True)
        (packages / name).write_text(text)
    return folder / "bin" / "python"


def test_a_downloaded_chapter_installs_its_own_release_and_runs_outside_the_checkout(
    page, tmp_path
):
    visit(page, "book/index")
    chapter = download(page, ".btn-download-chapter", tmp_path / "my downloads")
    links = links_of(nbformat.read(chapter, 4))
    assert (SITE / "book/start.html").as_uri() in links
    assert [link for link in links if not link.startswith("http") and dead(link)] == []

    python = python_with_an_old_companion(tmp_path / "venv")
    environment = os.environ | {"PYTHONPATH": "", "PIP_NO_INDEX": "1"}
    environment["PATH"] = f"{python.parent}{os.pathsep}{environment['PATH']}"

    def run(code):
        command = [python, "-c", code]
        return subprocess.run(
            command, cwd=chapter.parent, env=environment, capture_output=True, text=True
        )

    version = "import pro_companion; print(pro_companion.__version__)"
    assert run(version).stdout == "0.0.1\n"
    executed = run(
        f"import nbclient, nbformat; nbclient.execute(nbformat.read({chapter.name!r}, 4))"
    )
    assert executed.returncode == 0, executed.stderr
    where = run("import importlib.util; print(importlib.util.find_spec('pro_companion').origin)")
    assert Path(where.stdout.strip()).is_relative_to(tmp_path)
    assert run(version).stdout.strip() == pro_companion.__version__


def test_the_zip_has_the_wheel_and_every_chapter_with_its_code_and_numbers(page, tmp_path):
    visit(page, "book/api")
    with zipfile.ZipFile(download(page, "[href$='.zip']", tmp_path)) as archive:
        archive.extractall(tmp_path)
    [wheel] = tmp_path.glob("*.whl")

    for path in (ROOT / "book").glob("*.ipynb"):
        stored = nbformat.read(path, 4)
        plain = nbformat.read(tmp_path / path.name, 4)
        nbformat.validate(plain)
        install, *code = sources(plain, "code")
        assert "--quiet" not in install  # It would hide the request to restart.
        assert wheel.name in install and "@SITE@" not in nbformat.writes(plain)
        assert code == sources(stored, "code")

        text = "\n".join(sources(plain, "markdown"))
        assert not re.search(MYST, text), path.name
        near = {link for link in links_of(plain) if not link.startswith("http")}
        for name, _, section in (link.partition("#") for link in near):
            assert not section or unquote(section) in headings(tmp_path / name), (path.name, name)
            assert (tmp_path / name).exists(), (path.name, name)
        has_switch = any(source.startswith("FULL = ") for source in code)
        assert (plain.metadata.get("accelerator") == "GPU") == has_switch
        cited = re.findall(r"{cite:[tp]}`([^`]+)`", "\n".join(sources(stored, "markdown")))
        listed = text.partition("\n## References\n")[2].count("\n- ")
        assert listed == len({key.strip() for keys in cited for key in keys.split(",")}), path.name
        quoted = {
            output.metadata.scrapbook.name: next(iter(output.data.values())).strip("'")
            for cell in stored.cells
            for output in cell.get("outputs", [])
            if "scrapbook" in output.get("metadata", {})
        }
        for key in re.findall(r"{glue:text}`(\w+)`", "\n".join(sources(stored, "markdown"))):
            assert quoted.get(key, "") in text.replace("\\", ""), (path.name, key)


@cache
def headings(path):
    """The anchors that Jupyter gives a notebook: each heading's text, with hyphens for spaces."""
    text = "\n".join(sources(nbformat.read(path, 4), "markdown"))
    return {re.sub(r"[`*\\]", "", h).replace(" ", "-") for h in re.findall(r"(?m)^#+ (.*)", text)}


def sources(notebook, kind):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def links_of(notebook):
    return re.findall(r"\]\(([^\s)]+\.\w[^\s)]*)\)", "\n".join(sources(notebook, "markdown")))


def test_repository_buttons_appear_only_if_the_build_knew_the_address(page):
    visit(page, "book/start")
    links = each(page, ".header-article-items a", "e.href")
    configured = yaml.safe_load((ROOT / "_config.yml").read_text())["repository"]["url"]
    known = os.environ.get("BOOK_REPOSITORY") or configured
    assert sum(link.startswith("http") for link in links) == (3 if known else 0)
