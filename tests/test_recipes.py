"""The recipes of "Your own data" run as plain scripts, each by itself and without Jupyter."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHAPTER = Path(__file__).parents[1] / "book" / "your-data.ipynb"
LABELS = {"plant", "sky", "snow", "sun", "water"}
NO_JUPYTER = """import sys
sys.modules.update(dict.fromkeys(["IPython", "ipykernel", "myst_nb", "nbformat", "timm"]))
"""


@pytest.mark.parametrize("recipe", ["table", "photos", "loop"])
def test_a_recipe_ends_with_label_names(tmp_path, recipe):
    cells = json.loads(CHAPTER.read_text(encoding="utf-8"))["cells"]
    code = [
        "".join(c["source"]) for c in cells if f"recipe-{recipe}" in c["metadata"].get("tags", [])
    ]
    (tmp_path / "recipe.py").write_text("\n".join([NO_JUPYTER, *code]), encoding="utf-8")
    folders = dict.fromkeys(["PRO_COMPANION_CACHE", "TMPDIR"], str(tmp_path))
    done = subprocess.run(
        [sys.executable, tmp_path / "recipe.py"],
        env=os.environ | folders,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    ranking = done.stdout.splitlines()[-1].replace(" > ", ">").split()[-1].split(">")
    assert len(set(ranking)) >= 3 and set(ranking) <= LABELS


@pytest.mark.parametrize("texts", ["list(texts)", "texts.set_axis(range(5000, 8000))"])
def test_the_project_takes_other_texts_and_can_be_run_twice(texts, capsys):
    cells = json.loads(CHAPTER.with_name("project.ipynb").read_text(encoding="utf-8"))["cells"]
    code = [c for c in cells if c["cell_type"] == "code"]
    recipe = "\n".join(
        "".join(c["source"]) for c in code if "recipe" in c["metadata"].get("tags", [])
    )
    names = {}
    exec("".join(code[0]["source"]) + "\n" + "".join(code[1]["source"]), names)
    names["texts"] = eval(texts, names)
    recipe = recipe.replace("n=10 *", "n=60 *")  # Fewer rounds.
    exec(recipe, names)
    files = {path.name: path.read_bytes() for path in names["folder"].glob("*.csv")}
    first = capsys.readouterr().out
    exec(recipe, names)
    assert first.endswith(capsys.readouterr().out) and names["audited"]["f1"] > 0.8
    assert files == {path.name: path.read_bytes() for path in names["folder"].glob("*.csv")}
