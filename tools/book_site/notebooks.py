"""A chapter as a notebook that any Jupyter or Colab shows whole, and that installs the companion.

Its code is the stored notebook's. Its text is read back from the built page, where every number,
citation and cross-reference has been filled in. A page with no code becomes a notebook of text.
"""

import copy
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from nbformat import NotebookNode, v4

CUT = "@CELL@"
SITE = "@SITE@"  # Stands for the site's address, which depends on where the notebook is taken from.
FURNITURE = ".headerlink, .toctree-wrapper, .viewcode-link, form, script, style"

NOTE = """\
*The next cell installs this chapter's release of `pro_companion`, in place of any other. If it
cannot reach the book's site, put the site's `{wheel}` beside this notebook (in Colab, under Files),
and run it again. If pip asks for a restart, restart. The text's numbers are the book's own.*"""

INSTALL = """\
import importlib.metadata
import importlib.util
import pathlib

installed = [found.version for found in importlib.metadata.distributions(name="pro-companion")]
if installed[:1] != ["{version}"]{or_no_extra}:
    wheel = pathlib.Path("{wheel}")
    source = wheel.resolve().as_uri() if wheel.exists() else "{site}/downloads/" + wheel.name
    %pip install "pro-companion{extras} @ {{source}}"
    importlib.invalidate_caches()

loaded = importlib.import_module("pro_companion").__version__
assert loaded == "{version}", f"Release {{loaded}} is loaded. Restart, and run this cell again."\
"""
GPU = {
    "accelerator": "GPU",
    "colab": {"gpuType": "T4"},
    "kaggle": {"accelerator": "nvidiaTeslaT4", "isGpuEnabled": True, "isInternetEnabled": True},
}
"""What makes Colab and Kaggle open a notebook on a GPU."""


def plain(stored: NotebookNode, html: Path, wheel: str, works: Mapping[str, str]) -> NotebookNode:
    """The notebook to download.

    Parameters
    ----------
    stored, html
        The chapter's notebook in the repository, and the page that was built from it.
    wheel
        The wheel's name.
    works
        What :func:`bibliography` gives. The notebook ends with those that it cites.
    """
    code = [cell for cell in stored.cells if cell.cell_type == "code"]
    article = _article(html)
    cited = {str(link["href"]) for link in article.select("a[href^='bibliography.html#']")}
    title, *texts = _texts(article, html.name)
    if len(texts) != sum(map(_is_shown, code)):
        raise ValueError(
            f"The page of {title.splitlines()[0]!r} lacks some of its notebook's cells."
        )

    cells = [v4.new_markdown_cell(title), *(_setup(code, wheel) if code else [])]
    pending = ""
    for cell in code:
        if _is_shown(cell):
            cells += [v4.new_markdown_cell(pending)] if pending else []
            pending = texts.pop(0)
        cells.append(_code(cell))
    cells += [v4.new_markdown_cell(pending)] if pending else []
    if references := [f"- {entry}" for link, entry in works.items() if link in cited]:
        cells.append(v4.new_markdown_cell("\n".join(["## References\n", *references])))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    return v4.new_notebook(cells=cells, metadata=stored.metadata | (GPU if _is_full(code) else {}))


def sections(html: Path) -> dict[str, str]:
    """For each anchor of a page, that of its section in Jupyter, which knows only headings."""
    anchors: dict[str, str] = {}
    for heading in _article(html).select("section > :is(h1, h2, h3, h4)"):  # Inner ones win.
        section = heading.parent
        assert section
        anchor = quote(heading.get_text().strip().replace(" ", "-"))
        anchors |= {str(element["id"]): anchor for element in [section, *section.select("[id]")]}
    return anchors


def bibliography(html: Path) -> dict[str, str]:
    """Each work of that page in Markdown, under the link by which a chapter cites it."""
    return {
        f"{html.name}#{work['id']}": " ".join(_Markdown(html.name).convert_soup(work.p).split())
        for work in _article(html).select(".citation")
    }


def _is_full(code: list[NotebookNode]) -> bool:
    """Whether the chapter has the switch that runs a full experiment."""
    return any(re.search(r"^FULL = ", cell.source, re.MULTILINE) for cell in code)


def _setup(code: list[NotebookNode], wheel: str) -> list[NotebookNode]:
    install = INSTALL.format(
        version=wheel.split("-")[1],
        or_no_extra=' or not importlib.util.find_spec("timm")' * _is_full(code),
        extras="[timm]" * _is_full(code),
        wheel=wheel,
        site=SITE,
    )
    return [v4.new_markdown_cell(NOTE.format(wheel=wheel)), v4.new_code_cell(install)]


def _is_shown(cell: NotebookNode) -> bool:
    tags = set(cell.metadata.get("tags", []))
    return "remove-cell" not in tags and not tags >= {"remove-input", "remove-output"}


def _code(cell: NotebookNode) -> NotebookNode:
    """The cell, folded if the book hides it, and without the values that it gave to the text."""
    cell = copy.deepcopy(cell)
    hidden = {"hide-input", "remove-input", "remove-cell"} & set(cell.metadata.get("tags", []))
    cell.metadata = {"jupyter": {"source_hidden": True}} if hidden else {}
    cell.outputs = [out for out in cell.outputs if "scrapbook" not in out.get("metadata", {})]
    return cell


def _article(html: Path) -> Tag:
    page = BeautifulSoup(html.read_text(encoding="utf-8"), "html.parser")
    [article] = page.select("article.bd-article")
    for element in article.select(FURNITURE):
        element.decompose()
    return article


def _texts(article: Tag, page: str) -> list[str]:
    """The page's Markdown before its first cell, and after each cell."""
    for cell in article.select("div.cell"):
        captions = [caption.extract() for caption in cell.select("figcaption")]
        cell.replace_with(CUT, *captions)
    return [text.strip() for text in _Markdown(page).convert_soup(article).split(CUT)]


class _Markdown(MarkdownConverter):
    """Keeps TeX as it is, and starts the links within the site at ``SITE``."""

    def __init__(self, page: str) -> None:
        super().__init__(heading_style="ATX", bullets="-", code_language="python")
        self.address = f"file:///book/{page}"

    def convert_span(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"${_tex(el)}$" if "math" in el.get_attribute_list("class") else text

    def convert_div(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "math" not in el.get_attribute_list("class"):
            return f"\n\n{text.strip()}\n\n"
        number = "".join(span.extract().get_text().strip("()") for span in el.select(".eqno"))
        tag = f" \\tag{{{number}}}" if number else ""
        return f"\n\n$$\n{_tex(el)}{tag}\n$$\n\n"

    def convert_p(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "admonition-title" in el.get_attribute_list("class"):
            text = f"**{' '.join(text.split())}**"
        return f" {text} " if "_inline" in parent_tags else f"\n\n{text.strip()}\n\n"

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        address = urljoin(self.address, str(el.get("href"))).replace("file://", SITE)
        return f"[{text}]({address})" if text and "_noformat" not in parent_tags else text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return ""  # A picture's file does not travel with the notebook.

    def convert_dt(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n**{text.strip()}.** "

    def convert_dd(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"{text.strip()}\n\n"


def _tex(element: Tag) -> str:
    """The formula without Sphinx's wrapping. Jupyter refuses a tag inside ``split``."""
    tex = element.get_text().strip()[2:-2].strip()
    return re.sub(r"\\(begin|end)\{split\}", r"\\\1{aligned}", tex)
