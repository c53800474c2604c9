"""The buttons at the top of a page. Those that need the repository appear only if it is known."""

import os
import re
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError

AFTER_THE_THEME = 600  # The theme adds its buttons at priority 501.
BRANCH = "notebooks"  # The publishing workflow puts the downloads there, where Colab can read them.
GITHUB = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?")

Button = dict[str, str]


def configure(app: Sphinx, config: Config) -> None:
    """Take the repository's address from ``BOOK_REPOSITORY``, or else from ``_config.yml``."""
    options = config.html_theme_options
    address = os.environ.get("BOOK_REPOSITORY") or options["repository_url"]
    if not address:
        return
    match = GITHUB.fullmatch(address)
    if not match:
        raise ConfigError(
            f"The book's repository must be like https://github.com/OWNER/NAME, not {address!r}."
        )
    options["repository_url"] = f"https://github.com/{match[1]}"


def repository(app: Sphinx) -> str:
    """The repository's address, or an empty string."""
    return app.config.html_theme_options["repository_url"]


def is_chapter(app: Sphinx, page: str) -> bool:
    """Whether the page is built from a notebook."""
    return page in app.env.found_docs and str(app.env.doc2path(page)).endswith(".ipynb")


def repository_buttons(address: str, branch: str, page: str, chapter: bool) -> list[Button]:
    """The repository, the page's text to edit, and for a chapter its copy in Colab."""
    if not address:
        return []
    name = Path(page).name
    text = f"book/text/{name}" if chapter else page
    buttons = [
        _link("Repository", "fab fa-github", address),
        _link("Suggest an edit", "fas fa-pencil-alt", f"{address}/edit/{branch}/{text}.md"),
    ]
    if chapter:
        colab = address.replace("github.com", "colab.research.google.com/github", 1)
        buttons.append(
            _link("Open in Colab", "fas fa-rocket", f"{colab}/blob/{BRANCH}/{name}.ipynb")
        )
    return buttons


def _link(text: str, icon: str, url: str) -> Button:
    return {"type": "link", "text": text, "icon": icon, "url": url}


def amend(
    app: Sphinx, page: str, template: str, context: dict, doctree: nodes.document | None
) -> None:
    """Put our menus in front of the theme's buttons."""
    if doctree is None:
        return
    chapter = is_chapter(app, page)
    folder = context["pathto"]("downloads", True)
    files = [
        _link("All chapters, with the package", "fas fa-file-zipper", f"{folder}/notebooks.zip")
    ]
    if chapter:  # Not a link: only the page knows the site's address, which the notebook needs.
        script = f"fetchChapter('{folder}/{Path(page).name}.ipynb.js')"
        button = {"type": "javascript", "javascript": script, "label": "download-chapter"}
        files.insert(0, button | {"text": "This chapter", "icon": "fas fa-code"})
    branch = app.config.html_theme_options["repository_branch"]
    links = repository_buttons(repository(app), branch, page, chapter)
    menus = [
        ("Run or edit", "fas fa-rocket", "repository", links),
        ("Download", "fas fa-download", "download-buttons", files),
    ]
    context["header_buttons"][:0] = [
        {"type": "group", "tooltip": tooltip, "icon": icon, "label": label, "buttons": buttons}
        for tooltip, icon, label, buttons in menus
        if buttons
    ]
