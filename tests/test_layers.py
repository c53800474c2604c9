"""A part of the package imports only from the layers above its own."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "pro_companion"
LAYERS = [
    # The papers.
    "_support",
    "surrogates metrics objective",
    "exact",
    "pro pu",
    "ccmn",
    "methods",
    # Learning from your own answers. The trainers come after the features and problems they take.
    "feedback",
    "answers",
    "datasets",
    "encoders",
    "fitting",
    "training",
    "estimators widget",
    # The book's own.
    "plots",
    "prose",
    "experiments",
    "__init__ __main__",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}


def imported_parts(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                top, part, *_ = f"{module}.{alias.name}".split(".")
                if top == PACKAGE.name and part != "__version__":
                    yield part


@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: path.stem)
def test_imports_point_up(path):
    own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    wrong = {part for part in imported_parts(path) if part != own and DEPTH[part] >= DEPTH[own]}
    assert not wrong or own.startswith("__")
