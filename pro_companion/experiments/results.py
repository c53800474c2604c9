"""Results as tidy CSV: one row a run, with where it came from."""

import io
import os
import platform
import subprocess
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
import torch

from .. import __version__
from .._support.files import FileInUseError, atomic_write, locked
from .._support.notices import warn

FORMAT = "1"
PROVENANCE = ["command", "commit", "device", "versions", "format"]
_PACKAGE = Path(__file__).resolve().parents[1]
_DECIMAL_COMMA = r"^(-?\d+),(\d+(?:[eE][-+]?\d+)?)$"

Key = tuple[str, ...]
"""What tells one run from another: its value on each axis."""


def _commit() -> str:
    """The checkout's commit, marked if the package differs; else a stated one, or the release."""

    def git(*words: str) -> str:
        done = subprocess.run(["git", *words], cwd=_PACKAGE, capture_output=True, check=True)
        return done.stdout.decode().strip()

    try:
        git("ls-files", "--error-unmatch", "__init__.py")
        changed = git("status", "--porcelain", ".")
        return git("rev-parse", "--short=12", "HEAD") + ("+changes" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return os.environ.get("PRO_COMPANION_COMMIT", "")[:12] or f"release {__version__}"


def hardware(device: torch.device) -> str:
    """The name of the GPU, or of the CPU and the number of threads in use."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    threads = torch.get_num_threads()
    return f"CPU ({(names or [platform.machine()])[0]}, {threads} thread{'s' * (threads > 1)})"


def provenance(command: str, device: torch.device) -> dict[str, str]:
    """The columns that end every row."""
    versions = (
        f"python {platform.python_version()}; torch {torch.__version__}; "
        f"numpy {np.__version__}; scikit-learn {sklearn.__version__}"
    )
    return {
        "command": command,
        "commit": _commit(),
        "device": hardware(device),
        "versions": versions,
        "format": FORMAT,
    }


def typed(rows: pd.DataFrame) -> pd.DataFrame:
    """A table of text, with its numbers as numbers."""
    text = io.StringIO(rows.to_csv(index=False))
    return pd.read_csv(text, dtype={"commit": str}, keep_default_na=False, na_values=["", "nan"])


def _spelling(value: object) -> str:
    """One spelling for each value: spreadsheets write 0.0 as 0, 1e-05 as 1.00E-05, True as TRUE."""
    text = str(value).strip()
    with suppress(ArithmeticError):
        return str(Decimal(text).normalize() + 0)  # Adding 0 turns -0 into 0.
    return text.title() if text.lower() in ("true", "false") else text


def key(row: Mapping[str, object] | Mapping[Hashable, object], axes: Iterable[str]) -> Key:
    """A run's values on those axes, in a form that does not depend on how they were written."""
    return tuple(_spelling(row.get(axis)) for axis in axes)


def read(path: Path, as_text: bool = False) -> pd.DataFrame:
    """The rows of a results file, as it was written or as a spreadsheet saved it again.

    With ``as_text``, numbers stay text, so that writing them back changes no digit.
    """
    try:
        text = path.read_text("utf-8-sig")
        separator = max(",;\t", key=text.partition("\n")[0].count)
        options = {"dtype": str, "na_filter": False, "skip_blank_lines": False}
        rows = pd.read_csv(io.StringIO(text), sep=separator, **options).fillna("")
        filled = rows != ""
        rows = rows.loc[filled.any(axis=1), filled.any() | ~rows.columns.str.match("Unnamed: ")]
        rows = rows.replace(_DECIMAL_COMMA, r"\1.\2", regex=True)
        if len(wrong := rows.index[rows["format"].map(_spelling) != FORMAT] + 2):
            raise ValueError(f"line {wrong[0]} is damaged, was added by hand, or is newer")
    except (KeyError, ValueError) as error:
        fault = f"it has no column {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a results file, and was left alone: {fault}.") from None
    return rows.reset_index(drop=True) if as_text else typed(rows)


def write(path: Path, table: pd.DataFrame) -> None:
    """Replace a results file, all at once."""
    columns = [*table.columns.drop(PROVENANCE), *PROVENANCE]
    with atomic_write(path) as file:
        file.write(table[columns].to_csv(index=False, lineterminator="\n").encode())


def _waiting(path: Path) -> Path:
    return path.with_name(f"{path.name}.waiting")


def saved(path: Path) -> pd.DataFrame:
    """Every row that is kept for a results file, as text: its own, and any that are waiting."""
    tables = [read(file, as_text=True) for file in (path, _waiting(path)) if file.exists()]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def append(path: Path, rows: list[dict[str, str]], axes: Iterable[str] = ()) -> None:
    """Add the rows whose ``axes``, by default all columns, are new. Processes take turns.

    If the file is open in another program, they wait beside it, and the next call adds them.
    """
    with locked(path.with_name(f"{path.name}.append")):
        before = saved(path)
        table = pd.concat([before, pd.DataFrame(rows)], ignore_index=True).fillna("")
        keys = [key(row, axes or table.columns) for row in table.to_dict("records")]
        table = table[~pd.Series(keys, dtype=object).duplicated()]
        if len(table) == len(before) and not _waiting(path).exists():
            return
        try:
            write(path, table)
            _waiting(path).unlink(missing_ok=True)
        except FileInUseError:
            write(_waiting(path), table)
            warn(f"{path} is open in another program, so new rows wait in {_waiting(path).name}.")


def _recorded_file(name: str) -> Path:
    packaged = _PACKAGE / "experiments" / "recorded"  # A wheel carries a copy of book/results.
    return (packaged if packaged.exists() else _PACKAGE.parent / "book" / "results") / f"{name}.csv"


def has_recorded(name: str) -> bool:
    """Whether the book has rows of that name."""
    return _recorded_file(name).exists()


def recorded(name: str) -> pd.DataFrame:
    """The rows that the book shows for the experiment called ``name``."""
    if not has_recorded(name):
        raise FileNotFoundError(f"No results are recorded for {name!r}.")
    return read(_recorded_file(name))


def published(figure: int) -> pd.DataFrame:
    """The points of one of Xie and Huang's figures, read from their PDF to about 0.0002.

    Their coverage appears to be the worst rank of a relevant label over the number of labels.

    Parameters
    ----------
    figure
        The figure's number, from 1 to 4.
    """
    points = pd.read_csv(_recorded_file("published/xie-huang-2021")).query(f"figure == {figure}")
    points["dataset"] = points["dataset"].str.lower()
    points["method"] = points["method"].str.lower()
    points["method"] = points["method"].replace({"u-pro-sigmoid": "u-pro", "b-pro-hinge": "b-pro"})
    wide = points.pivot_table(values="value", index=["dataset", "method", "K"], columns="metric")
    return wide.reset_index().rename_axis(columns=None)
