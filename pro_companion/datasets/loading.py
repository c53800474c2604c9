"""One function that reads a file of features and labels. See :doc:`/book/file-formats`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .arff import read_arff
from .columns import LabelCoding, Labels, LoadedDataset, names_of, select
from .libsvm import read_libsvm
from .spreadsheets import read_spreadsheet
from .tables import ID_COLUMNS, table_of
from .tags import TAG_COLUMNS, LabelOptions
from .text import Source, lines_of, read


def load(
    path: Source,
    *,
    labels: Labels = None,
    like: LoadedDataset | None = None,
    label_names: Iterable[str] | None = None,
    features: Sequence[str] | range | None = None,
    item: str | None = None,
    ignore: Iterable[str] = (),
    decimal: str | None = None,
    tag_separator: str | None = None,
    missing_label: int | None = None,
    unknown: Iterable[object] = (),
    encoding: str | None = None,
) -> LoadedDataset:
    """Read features and labels from ARFF, LIBSVM, CSV, a workbook or Parquet.

    :doc:`/book/file-formats` gives the formats, the rules for ambiguous files and the limits.

    Parameters
    ----------
    path
        The file, which may be open or compressed. Its format is recognised from its contents.
    labels
        Which columns are labels, if the file does not say: a list of names, ``n`` for the first
        n, ``-n`` for the last n, or 0 for none. A string is the path of Mulan's XML file, or the
        name of a table's column of tag lists. For LIBSVM, the count or the list of label numbers.
    like
        A data set loaded earlier, usually the training set, whose columns this one is to have.
    label_names, features
        The columns of ``Y`` and of ``X``, in order. ``like`` sets both. The features of a LIBSVM
        file are a range of indices.
    item, ignore
        In a table, the column of ids, and columns to leave out.
    decimal, tag_separator
        In a table, the decimal mark and what separates tags, if the file leaves a doubt.
    missing_label
        0 reads a missing label as "not tagged". Otherwise it is an error.
    unknown
        The values that mean "not known" in a column of labels, such as ``[-1, ""]``. They become
        NaN, which the metrics and ``Feedback.from_answers`` take, and ``Y`` holds floats.
    encoding
        Needed only if the file is neither Unicode nor Windows-1252.

    Returns
    -------
    LoadedDataset
        ``X`` (sparse if the file is, with NaN where a value is missing), ``Y`` of 0/1,
        ``label_names``, ``feature_names`` and, for a table with ids, ``items``.
    """
    if decimal not in (None, ".", ","):
        raise ValueError("decimal is '.', ',' or None.")
    coding = LabelCoding(missing_label, unknown)
    if like is not None:
        if not isinstance(like, LoadedDataset):
            raise ValueError("like must be a data set that load() returned: like=load(path).")
        label_names = like.label_names if label_names is None else label_names
        features = like.feature_names if features is None else features
    names = None if label_names is None else names_of(label_names, "label_names")
    if not isinstance(labels, int | np.integer | str | Path | range | None):
        labels = [str(name) for name in labels]
    file, contents = read(path, encoding)
    kind = _format(file, contents)
    if kind == "table":
        hint = "" if like is None else like._id_column
        asked = [labels] if isinstance(labels, str) else labels if isinstance(labels, list) else []
        known = [*ID_COLUMNS, *TAG_COLUMNS, item or hint or "item", *map(str, asked)]
        table = table_of(file, contents, known)
        ids = select(file, table.header, item) + (table.find(hint) if hint else [])
        options = LabelOptions(
            labels, names, select(file, table.header, ignore), tag_separator, coding
        )
        data = read_spreadsheet(table, ids + table.id_columns(), features, decimal, options)
    elif item or ignore or decimal or tag_separator:
        raise ValueError(f"{file} is {kind}: item, ignore, decimal and tag_separator are for CSV.")
    elif kind == "LIBSVM":
        lines = lines_of(file, str(contents))
        data = read_libsvm(file, lines, names if labels is None else labels, features)
    else:
        lines = lines_of(file, str(contents))
        data = read_arff(file, lines, names if labels is None else labels, coding)
        if features is not None:
            order = select(file, list(map(str, data.feature_names)), features)
            data = replace(data, X=data.X[:, order], feature_names=features)
    if names is not None and data.label_names:
        data = replace(data, Y=data.Y[:, select(file, data.label_names, names)], label_names=names)
    return data


def _format(path: Path, text: str | pd.DataFrame) -> str:
    if not isinstance(text, str):
        return "table"
    suffixes = {suffix.lower() for suffix in path.suffixes}
    lines = (line[0].strip() for line in re.finditer(r"[^\r\n]+", text))
    first = next((line for line in lines if line and line[0] not in "#%"), "")
    if first.lower().startswith(("@relation", "@attribute")):
        return "ARFF"
    if suffixes & {".csv", ".tsv"}:
        return "table"
    if ".arff" in suffixes:
        return "ARFF"
    row = re.match(r"[-+\d,.\s]*(\d:|qid:)|[\d,\s]+(#|$)", first)
    is_libsvm = suffixes & {".svm", ".libsvm"} or (row and ":" in text)
    return "LIBSVM" if is_libsvm else "table"
