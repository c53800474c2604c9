"""Putting computed numbers and tables into a chapter's prose."""

import sys
from collections.abc import Sequence

import pandas as pd

from .plots import DATASETS, STYLES, stand_ins


def quote(**values: str) -> None:
    """Offer formatted values to the book's ``{glue:text}`` role. Elsewhere it does nothing."""
    if "ipykernel" not in sys.modules:
        return
    try:
        from myst_nb import glue
    except ImportError:
        return
    for key, text in values.items():
        glue(key, text, display=False)


def summary(
    rows: pd.DataFrame, metric: str, methods: Sequence[str], columns: str = "dataset"
) -> pd.DataFrame:
    """A table of mean ± standard deviation over repeats, with a row for each method."""
    runs = rows.groupby(["method", columns], sort=False)[metric]
    spread = runs.std().map(" ± {:.3f}".format).replace(" ± nan", "")
    table = (runs.mean().map("{:z.3f}".format) + spread).unstack()
    table = table.loc[[m for m in methods if m in table.index], rows[columns].unique()].fillna("")
    names = {method: look[0] for method, look in STYLES.items()}
    titles = {value: DATASETS.get(value, value) for value in table.columns}
    titles |= {value: f"{titles[value]}, recorded" for value in stand_ins(rows)[columns]}
    return table.rename(index=names, columns=titles).rename_axis(index=None, columns=None)


def hardware(*tables: pd.DataFrame) -> None:
    """Print the hardware that made these rows. Call it in the cell that shows their table."""
    devices = pd.concat([rows["device"] for rows in tables]).dropna().unique()
    print(f"Recorded on {' and '.join(devices)}.")


def origin(rows: pd.DataFrame) -> None:
    """Print where recorded rows came from."""
    print(f"{len(rows):,} rows of results")
    if len(book := stand_ins(rows)):
        datasets = ", ".join(book["dataset"].dropna().unique()) if "dataset" in book else ""
        print(f"{len(book):,} of them are the book's, not yours: {datasets}".rstrip(": "))
    if "seed" in rows:
        print(f"{'seeds:':10}{rows['seed'].min():.0f} to {rows['seed'].max():.0f}")
    for column in ("command", "commit", "device", "versions"):
        separator = "\n" + " " * 10 if column == "command" else ", "
        print(f"{column + ':':10}{separator.join(rows[column].dropna().unique())}")
