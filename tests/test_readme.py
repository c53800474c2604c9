"""The README's example must run, and its figures must be the recorded ones."""

import re
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_example_learns(capsys):
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], {})
    loss, *questions = capsys.readouterr().out.splitlines()
    assert float(loss) < 0.25
    assert questions[0].split() == ["item", "label", "answer", "key"] and len(questions) == 4


def test_the_table_is_the_one_that_the_front_page_computes():
    cell = next(c for c in nbformat.read(ROOT / "book/index.ipynb", 4).cells if "outputs" in c)
    expected = re.findall(r"<td>(0\.\d{3})</td>", cell.outputs[-1].data["text/html"])
    assert len(expected) == 32 and re.findall(r"\| (0\.\d{3})(?= \|)", README) == expected
