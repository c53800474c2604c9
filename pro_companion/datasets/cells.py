"""The members of a cell that holds a collection, as common tools write one."""

import ast
import csv
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable

from .._support.names import as_text
from .columns import is_label, label_code

STEP = "\x1f"  # Joins the steps of a path through a taxonomy. No name holds it.

BRACKETED = re.compile(r"\[([^\[\]\n]*)\]|\{([^{}\n]*)\}|(?:List|\w*Array)?\(([^()\n]*)\)")

# NumPy, PyTorch, Python and R write collections, and NumPy its scalars, as these calls.
_CALL = r"(?:np\.\w+|array|tensor|list|tuple|set|frozenset|c)"
_START = re.compile(rf"""[\[({{'"]|{_CALL}\(""")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# NumPy leaves out the commas, so one goes after each string or word that another follows.
_NEIGHBOURS = re.compile(rf"""({_STRING}|[\w.]++)(\s+(?=[\w'".+-]))?""")
_NAME_KEYS = ("name", "label", "tag", "value", "title")


class _Number(str):
    """A number as it was written: as a code, 2.10 is not 2.1."""


def members(cell: str) -> list[str] | None:
    """What a JSON, Python, NumPy or R collection holds, or None if the cell is not one."""
    if cell == "character(0)":
        return []
    if not _START.match(cell):
        return None
    try:
        try:
            value = json.loads(cell, parse_float=_Number, parse_int=_Number)
        except ValueError:
            value = _python(cell)
        if type(value) is str and (twice_encoded := members(value)) is not None:
            return twice_encoded
        return flatten(value) if isinstance(value, list | dict | str) else None
    except (SyntaxError, RecursionError, MemoryError):  # The last two: nested past all sense.
        return None


def bare_members(cell: str) -> list[str] | None:
    """What ``[sky, blue sea]`` or ``{sky,"blue sea"}`` holds, as Spark and SQL write arrays."""
    if not (inside := BRACKETED.fullmatch(cell)):
        return None
    text = re.sub("[“”]", '"', "".join(inside.groups("")))
    mark = next((mark for mark in ",|;" if mark in text), ",")
    reader = csv.reader([text], delimiter=mark, skipinitialspace=True, escapechar="\\")
    try:
        found = [unquoted(tag.strip()) for tag in next(reader, [])]
    except csv.Error:
        return None
    return [tag for tag in found if tag not in ("", "NULL", "null")]


def unquoted(tag: str) -> str:
    """A tag without the quotes round it, if it has a pair."""
    return re.sub(r"""^(['"‘“])([^'"]+)(\1|[’”])$""", r"\2", tag)


def flatten(value: object) -> list[str]:
    """The names in a parsed collection, which may be an annotation tool's record."""
    if isinstance(value, list):
        if any(isinstance(pair, list) and _is_scored(pair) for pair in value):
            raise ValueError("its names have scores")
        return [name for member in value for name in flatten(member)]
    if not isinstance(value, dict):
        return [text] if (text := as_text(value)) else []
    if isinstance(paths := value.get("taxonomy"), list):
        return [STEP.join(flatten(path)) for path in paths]
    lists = [key for key in value if isinstance(value[key], list)]
    if len(lists) == 1 and (
        len(value) == 1 or str(lists[0]).endswith(("choices", "labels", "tags"))
    ):
        return flatten(value[lists[0]])
    flags = {as_text(key): as_text(flag) for key, flag in value.items()}
    names = [key for key in _NAME_KEYS if type(value.get(key)) is str]
    if len(names) == 1 and set(value) <= {names[0], "id"}:
        return flatten(value[names[0]])
    if not names and all(map(is_label, flags.values())):
        return [name for name, flag in flags.items() if label_code(flag) == 1]
    raise ValueError("it is not plain which of its parts are tags")


def short_names(names: Iterable[str], known: Iterable[str] | None) -> dict[str, str]:
    """A name for each path through a taxonomy: its last step, or ``a/b`` if that is not unique."""
    leaves = {name: name.rpartition(STEP)[2] for name in names}
    counts = Counter(leaves.values())
    wanted = set(known or ())
    short = {}
    for name, leaf in leaves.items():
        whole = name.replace(STEP, "/")
        short[name] = whole if whole in wanted or counts[leaf] > 1 else leaf
    return short


def _is_scored(pair: list[object]) -> bool:
    return len(pair) == 2 and [type(part) for part in pair] == [str, _Number]


def _python(cell: str) -> object:
    """Parse a literal, and run nothing. Raises SyntaxError if the cell is not one."""
    source = _NEIGHBOURS.sub(lambda match: match[1] + ("," if match[2] else ""), cell)

    def value(node: ast.expr | None) -> object:
        match node:
            case ast.Constant(value=constant) if constant is ...:
                raise ValueError("'...' shows that the list was cut short when it was written")
            case ast.Constant(value=int() | float()) | ast.UnaryOp(operand=ast.Constant()):
                return _Number(ast.get_source_segment(source, node))
            case ast.Constant(value=constant):
                return constant.decode(errors="replace") if type(constant) is bytes else constant
            case ast.Name(id="nan"):
                return None
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts):
                return list(map(value, parts))
            case ast.Dict(keys=keys, values=parts):
                return {as_text(value(k)): value(v) for k, v in zip(keys, parts, strict=True)}
            case ast.Call(func=name, args=parts) if re.fullmatch(_CALL, ast.unparse(name)):
                return list(map(value, parts))
        raise SyntaxError

    with warnings.catch_warnings(action="ignore"):  # Of backslashes in the user's names.
        return value(ast.parse(source, mode="eval").body)
