import io
import runpy
import sys
from types import SimpleNamespace

import pytest
from tqdm import std, tqdm

from pro_companion._support import notices


@pytest.mark.parametrize(
    ("place", "quiet", "shown"),
    [
        ("terminal", "", True),
        ("notebook", "", True),
        ("log", "", False),
        ("terminal", "1", False),
        ("notebook", "1", False),
    ],
)
def test_slow_work_shows_a_bar_only_to_someone_watching(place, quiet, shown, monkeypatch):
    stderr = io.StringIO()
    stderr.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setenv("PRO_COMPANION_QUIET", quiet)
    shell = object() if place == "notebook" else None
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    hours = iter(range(0, 10**9, 3600))
    monkeypatch.setattr(std, "time", lambda: next(hours))
    list(tqdm(range(3), **runpy.run_path(notices.__file__)["QUIET"]))
    assert bool(stderr.getvalue()) == shown
