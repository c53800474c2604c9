"""The parts of the site that depend on a repository's address."""

import codeop
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import jupytext
import pytest
from sphinx.errors import ConfigError

TOOLS = Path(__file__).resolve().parents[1] / "tools"
ADDRESS = "https://github.com/OWNER/NAME"


@pytest.fixture
def buttons(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    monkeypatch.delenv("BOOK_REPOSITORY", raising=False)
    from book_site import buttons

    return buttons


def configured(buttons, address):
    config = SimpleNamespace(html_theme_options={"repository_url": address})
    buttons.configure(None, config)
    return config.html_theme_options["repository_url"]


@pytest.mark.parametrize("written", [ADDRESS, f"{ADDRESS}/", f"{ADDRESS}.git"])
def test_the_address_comes_from_the_settings_or_the_environment(buttons, monkeypatch, written):
    assert configured(buttons, "") == ""
    assert configured(buttons, written) == ADDRESS
    monkeypatch.setenv("BOOK_REPOSITORY", written)
    assert configured(buttons, "") == ADDRESS


def test_an_address_that_would_give_dead_buttons_is_refused(buttons):
    with pytest.raises(ConfigError, match="OWNER/NAME"):
        configured(buttons, "my-book")


def test_a_chapter_is_edited_as_text_and_run_from_the_branch_of_notebooks(buttons):
    def urls(address, page, chapter):
        return [b["url"] for b in buttons.repository_buttons(address, "main", page, chapter)]

    assert urls("", "book/start", chapter=True) == []
    assert urls(ADDRESS, "book/api", chapter=False) == [ADDRESS, f"{ADDRESS}/edit/main/book/api.md"]
    assert urls(ADDRESS, "book/start", chapter=True)[1:] == [
        f"{ADDRESS}/edit/main/book/text/start.md",
        "https://colab.research.google.com/github/OWNER/NAME/blob/notebooks/start.ipynb",
    ]


def test_a_notebook_leads_to_the_published_site_or_else_to_its_neighbours(buttons):
    from book_site.downloads import addressed

    text = '[fit](@SITE@/book/api.html#fit), "@SITE@/downloads/"'
    sections = {"api.html": {"fit": "Estimators"}}
    assert addressed(text, "", sections) == '[fit](api.ipynb#Estimators), "file:./"'
    assert addressed(text, ADDRESS, sections) == (
        f'[fit](https://OWNER.github.io/NAME/book/api.html#fit), "{ADDRESS}/raw/notebooks/"'
    )


@pytest.mark.skipif(not all(map(shutil.which, ["git", "unzip"])), reason="needs git and unzip")
def test_the_branch_holds_just_the_zip_and_the_clone_is_left_alone(tmp_path, buttons):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=clone, text=True).split()

    clone = tmp_path / "clone"
    clone.mkdir()
    (clone / "README.md").write_text("A book")
    git("init", "--bare", "../origin")
    git("init")
    git("remote", "add", "origin", "../origin")
    git("config", "user.name", "test")
    git("config", "user.email", "test@example.com")
    git("add", ".")
    git("commit", "-m", "Start")

    for name in ("old.ipynb", "start.ipynb"):
        with zipfile.ZipFile(tmp_path / "notebooks.zip", "w") as archive:
            archive.writestr(name, "{}")
        script = ["bash", TOOLS / "push_notebooks.sh", tmp_path / "notebooks.zip"]
        subprocess.run(script, cwd=clone, check=True)
    assert git("ls-tree", "--name-only", f"origin/{buttons.BRANCH}") == ["start.ipynb"]
    assert git("status", "--short") == []


@pytest.mark.parametrize("text", sorted(TOOLS.parent.glob("book/text/*.md")), ids=lambda p: p.stem)
def test_each_cell_in_view_can_be_pasted_at_a_plain_prompt(text):
    """There a blank line ends a block, and nothing else does."""
    hidden = {"remove-cell", "remove-input", "hide-cell", "hide-input"}
    for cell in jupytext.read(text, fmt="md:myst").cells:
        if cell.cell_type == "code" and hidden.isdisjoint(cell.metadata.get("tags", [])):
            typed = []
            for line in [*cell.source.splitlines(), ""]:
                typed = [] if codeop.compile_command("\n".join([*typed, line])) else [*typed, line]
            assert not typed, cell.source
