"""ARFF files as Mulan and MEKA write them. See :doc:`/book/file-formats`.

The parser is our own because ``scipy.io.arff`` reads no sparse rows, and the one that
scikit-learn keeps for itself is private.
"""

import math
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy import sparse

from .._support import limits
from .._support.names import show
from .._support.notices import warn
from .columns import LabelCoding, Labels, LoadedDataset, names_of, select
from .text import read_lines

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(.+)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{_QUOTED}|(?:[^\s,'"\\]|\\.)(?:[^\s,\\]|\\.)*+|\S""")
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+")
_Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # "numeric", "nominal" or "text"
    values: tuple[str, ...] = ()

    @property
    def is_flag(self) -> bool:
        return set(self.values) <= {"0", "1", "?"}

    @property
    def columns(self) -> list[str]:
        """The names of the features that it becomes. ``?`` is no category, even if declared."""
        if self.is_flag:
            return [self.name]
        return [f"{self.name}={value}" for value in self.values if value != "?"]

    def converter(self, coding: LabelCoding | None) -> Callable[[str], float]:
        """From a written value to a label's code; or to a number, or a place among ``values``."""
        if self.kind == "nominal" and coding:
            return {value: coding.code(value) for value in (*self.values, "?")}.__getitem__
        if self.kind == "nominal":
            places = {value: place for place, value in enumerate(self.values)}
            return (places | {"?": math.nan}).__getitem__
        if coding:
            return coding.code
        return _number if self.kind == "numeric" else lambda _: 0


def read_arff(path: Path, lines: list[str], labels: Labels, coding: LabelCoding) -> LoadedDataset:
    """Read the lines of an ARFF file."""
    content = _content(lines)
    relation, attributes = _header(path, content)
    names = names_of((a.name for a in attributes), f"{path}: attribute names")
    chosen = _label_columns(path, relation, names, labels)
    position = np.full(len(names), -1)
    position[chosen] = range(len(chosen))
    converters = []
    for attribute, is_label in zip(attributes, position >= 0, strict=True):
        try:
            converters.append(attribute.converter(coding if is_label else None))
        except ValueError as error:
            raise ValueError(f"{path}: label {attribute.name!r}: {error}.") from None
    numbers, written, is_sparse = _rows(path, content, attributes, converters)

    limits.check_labels(path, len(numbers), len(chosen))
    omitted = [converters[j]((attributes[j].values or ("0",))[0]) for j in chosen]
    codes = np.tile(np.array(omitted, np.int8), (len(numbers), 1))
    cells = written[:, chosen].tocoo()
    codes[cells.row, cells.col] = cells.data
    Y = coding.matrix(codes, lambda i, j: f"{path}, line {numbers[i]}, {names[chosen[j]]!r}")

    rest = np.flatnonzero(position < 0)
    if text := [names[j] for j in rest if attributes[j].kind == "text"]:
        warn(f"{path}: left out the text or dates in {show(text)}.")
    rest = rest[[attributes[j].kind != "text" for j in rest]]
    X, feature_names = _features(path, written[:, rest], [attributes[j] for j in rest])
    if not is_sparse:
        limits.check(path, math.prod(X.shape), limits.FEATURE_CELLS, "feature cells")
    label_names = [names[j] for j in chosen]
    return LoadedDataset(X if is_sparse else X.toarray(), Y, label_names, feature_names)


def _content(lines: list[str]) -> _Lines:
    for number, line in enumerate(lines, 1):
        if "%" in line and (before := _BEFORE_COMMENT.match(line)):
            line = before[0]
        if line := line.strip():
            yield number, line


def _unquote(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"""\\([\\'"%])""", r"\1", token[1:-1])
    return token


def _split(text: str) -> list[str]:
    """The values of a list, which commas or spaces separate."""
    if "'" in text or '"' in text:
        return [_unquote(token) for token in _TOKEN.findall(text) if token != ","]
    return text.replace(",", " ").split()


def _number(token: str) -> float:
    value = math.nan if token == "?" else float(token)
    if math.isinf(value) or "_" in token:
        raise ValueError
    return value


def _header(path: Path, content: _Lines) -> tuple[str, list[_Attribute]]:
    relation = ""
    attributes: list[_Attribute] = []
    for number, line in content:
        if line.lower() == "@data" and attributes:
            return relation, attributes
        if line.lower().startswith("@relation"):
            relation = line
            continue
        name, kind = match.groups() if (match := _ATTRIBUTE.fullmatch(line)) else ("", "")
        name = _unquote(name).strip()
        if kind.startswith("{") and kind.endswith("}") and (values := _split(kind[1:-1])):
            attributes.append(_Attribute(name, "nominal", tuple(dict.fromkeys(values))))
        elif re.match(r"(numeric|real|integer)\b", kind.lower()):
            attributes.append(_Attribute(name, "numeric"))
        elif re.match(r"(string|date)\b", kind.lower()):
            attributes.append(_Attribute(name, "text"))
        else:
            raise ValueError(
                f"{path}, line {number}: expected @data or '@attribute NAME TYPE', where TYPE is "
                f"numeric, string, date or {{values}}, but found {show([line])}."
            )
        limits.check(path, len(attributes), limits.NAMED_COLUMNS, "attributes")
    raise ValueError(f"{path} has no @data line. Is the file complete?")


def _label_columns(path: Path, relation: str, names: list[str], labels: Labels) -> list[int]:
    if isinstance(labels, str | Path) and str(labels).lower().endswith(".xml"):
        return sorted(select(path, names, _xml_labels(Path(labels).expanduser())))
    if labels is not None:
        return select(path, names, labels)
    xml = _xml_beside(path)
    if option := re.search(r"(?<![\w-])-C\s+(-?\d{1,18})", relation):
        return _counted_columns(path, relation, names, int(option[1]), xml)
    if xml:
        return sorted(select(path, names, _xml_labels(xml)))
    raise ValueError(
        f"{path} does not say which attributes are labels. Put Mulan's XML file beside it, or "
        "give labels=: their names, the XML's path, n for the first n or -n for the last n."
    )


def _xml_beside(path: Path) -> Path | None:
    """yeast-train.arff.gz is described by yeast-train.xml, or else by yeast.xml."""
    ends = [match.start() for match in re.finditer(r"[-_. ]", path.name)]
    files = (path.with_name(path.name[:end] + ".xml") for end in reversed(ends))
    return next((file for file in files if file.is_file()), None)


def _counted_columns(
    path: Path, relation: str, names: list[str], count: int, xml: Path | None
) -> list[int]:
    """The labels that ``-C count`` gives, unless an XML file names others.

    Weka keeps the option when it moves or removes attributes, so names are trusted over a count.
    """
    if not xml and re.search(r"weka\.filters\.\w+\.attribute", relation):
        raise ValueError(
            f"{path}: a Weka filter has changed the attributes, so the relation's -C {count} may "
            "be out of date. Say which are labels with labels=."
        )
    if not xml:
        return select(path, names, count)
    named = sorted(select(path, names, _xml_labels(xml), f"{xml.name} names it. Give labels=."))
    if abs(count) > len(names) or named != select(path, names, count):
        warn(
            f"{path}: the relation says -C {count}, but {xml.name} names other labels, which are "
            f"read: {show(names[j] for j in named)}. Choose with labels=."
        )
    return named


def _xml_labels(path: Path) -> list[str]:
    text = "\n".join(read_lines(path)).lstrip()
    if "<!ENTITY" in text:
        raise ValueError(f"{path} declares XML entities, which can expand without limit.")
    try:
        elements = ElementTree.fromstring(text).iterfind(".//{*}label")
    except ElementTree.ParseError as error:
        raise ValueError(f"{path} is not valid XML: {error}.") from None
    if names := [element.get("name", "") for element in elements]:
        return names
    raise ValueError(f'{path} has no <label name="..."> element.')


def _rows(
    path: Path,
    content: _Lines,
    attributes: list[_Attribute],
    converters: list[Callable[[str], float]],
) -> tuple[list[int], sparse.csr_matrix, bool]:
    """Line numbers, every value that is written (zeros too), and whether any row is sparse."""
    width = len(attributes)
    is_sparse = False
    numbers = []
    starts = [0]
    indices = array("i")
    values = array("d")
    columns: Sequence[int]
    for number, line in content:
        if line.startswith("{"):
            is_sparse = True
            tokens = _split(line[1:-1])
            columns = [int(t) if t.isdecimal() and len(t) < 19 else width for t in tokens[::2]]
            tokens = tokens[1::2]
            sound = line.endswith("}") and len(set(columns)) == len(columns) == len(tokens)
            if not sound or max(columns, default=0) >= width:
                raise ValueError(
                    f"{path}, line {number}: a sparse row is {{index value, ...}}, with distinct "
                    f"indices from 0 to {width - 1} and no weight after it."
                )
        else:
            columns = range(width)
            tokens = _split(line)
            if len(tokens) != width:
                raise ValueError(
                    f"{path}, line {number}: {len(tokens)} values for {width} attributes. "
                    "Write ? for a missing value, and quote one that holds a space or a comma."
                )
        try:
            for j, token in zip(columns, tokens, strict=True):
                values.append(converters[j](token))
        except (KeyError, ValueError):
            if attributes[j].values:
                expected = show(attributes[j].values) + "."
            elif converters[j] is _number:
                expected = "a finite number."
            else:
                expected = "0 or 1. Is it a label? labels=-n takes the last n."
            raise ValueError(
                f"{path}, line {number}, {attributes[j].name!r}: found {show([token])}, but "
                f"expected {expected}"
            ) from None
        indices.extend(columns)
        starts.append(len(indices))
        numbers.append(number)
    if not numbers:
        raise ValueError(f"{path} has no rows after @data.")
    return numbers, sparse.csr_matrix((values, indices, starts), (len(numbers), width)), is_sparse


def _features(
    path: Path, written: sparse.csr_matrix, attributes: list[_Attribute]
) -> tuple[sparse.csr_matrix, list[str]]:
    """Keep numbers and 0/1 flags, and give every other nominal value a column of its own."""
    groups = [attribute.columns for attribute in attributes]
    start = np.cumsum([0, *map(len, groups)])
    recoded = [j for j, a in enumerate(attributes) if a.values not in [(), ("0",), ("0", "1")]]
    n = written.shape[0]
    cells = written.tocoo()
    limits.check(path, n * len(recoded), limits.NOMINAL_CELLS, "cells of nominal features")
    keep = ~np.isin(cells.col, recoded)
    parts = [(cells.data[keep], cells.row[keep], start[cells.col[keep]])]
    for j, codes in zip(recoded, written[:, recoded].toarray().T, strict=True):
        declared = np.array(attributes[j].values)
        place = np.nan_to_num(codes).astype(int)
        missing = np.isnan(codes) | (declared == "?")[place]
        if attributes[j].is_flag:
            value = (declared == "1")[place]
            column = np.zeros(n, int)
        else:
            value = np.ones(n)
            column = np.where(missing, 0, np.cumsum(declared != "?")[place] - 1)
        parts.append((np.where(missing, np.nan, value), np.arange(n), start[j] + column))
    data, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    X = sparse.csr_matrix((data, (rows, columns)), (n, start[-1]))
    X.eliminate_zeros()
    return X, [name for group in groups for name in group]
