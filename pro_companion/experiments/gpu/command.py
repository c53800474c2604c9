"""Running the steps in turn, resumably and within a time limit, and recording their rows."""

import argparse
import math
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import torch

from ..._support.files import cache_folder
from .. import requirements, results
from ..data import sources
from ..data.folder import data_folder
from . import steps

EMULATED = "emulated GPU"  # The emulated card's name, and so the device of a rehearsal's rows.
LOG = "gpu/steps"  # The name of the results that hold a row for each attempt at a step.
MARGIN = 1.1  # A step that starts afresh is tried again only with this much more time.


def _program(step: str, rehearse: bool) -> list[str]:
    """A step's command. Each has its own process, since a CUDA error spoils the one it is in."""
    kind, _, subject = step.partition("/")
    words = ["pro_companion", kind, subject, "--device=cuda"]
    if kind == "chapter":
        words = [str(__package__), str(steps.CLONE / "book" / f"{subject}.ipynb")]
    elif step in steps.CHECKS:
        words = ["tests.emulation.checks", step]
    return [sys.executable, "-u", "-m", *["tests.emulation"] * rehearse, *words]


def _attempt(step: str, folder: Path, rehearse: bool, seconds: float) -> tuple[str, str]:
    """How it ended, and why. A chapter runs even without its data, but is then not done."""
    missing = sources.missing(requirements.datasets(steps.experiments_of(step)))
    skipped = "skipped", f"It needs: python -m pro_companion download {' '.join(missing)}"
    if missing and not step.startswith("chapter/"):
        return skipped
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(steps.CLONE), *map(os.path.abspath, sys.path)]),
        "PYTHONIOENCODING": "utf-8",
        "PRO_COMPANION_DATA": str(data_folder().resolve()),
        "PRO_COMPANION_CACHE": str(cache_folder().resolve()),
    }
    log = folder / "logs" / f"{step.replace('/', '-')}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    try:
        with log.open("wb") as output:
            subprocess.run(
                _program(step, rehearse),
                stdout=output,
                stderr=output,
                cwd=folder,
                env=environment,
                timeout=seconds if math.isfinite(seconds) else None,
                check=True,
            )
    except subprocess.TimeoutExpired:
        return "stopped", ""
    except subprocess.CalledProcessError:
        last = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        return "failed", f"{last}\n  Log: {log}"
    return skipped if missing else ("done", "")


def _origin(rehearse: bool) -> dict[str, str]:
    if not (rehearse or torch.cuda.is_available()):
        raise ValueError("PyTorch sees no CUDA GPU. --rehearse runs reduced steps without one.")
    command = "python -m pro_companion gpu" + " --rehearse" * rehearse
    origin = results.provenance(command, torch.device("cpu" if rehearse else "cuda"))
    return origin | {"device": EMULATED} if rehearse else origin


def last_attempts(runs: Path) -> pd.DataFrame:
    """The last row of each step in a folder of results."""
    log = results.saved(runs / f"{LOG}.csv").reindex(columns=["step", "status", "seconds"])
    return log.groupby("step").last()


def run(chosen: list[str], folder: Path, seconds: float, rehearse: bool) -> None:
    """Try each step that is not done, until the time is up. A failure stops no other step."""
    deadline = time.monotonic() + seconds
    origin = _origin(rehearse)
    print(f"On the {origin['device']}, at {origin['commit']}; {origin['versions']}", flush=True)
    for step, (before, took) in last_attempts(folder / "runs").reindex(chosen).iterrows():
        start = time.monotonic()
        if before == "done" or start >= deadline:
            continue
        print(f"{step}: ", end="", flush=True)
        afresh = before == "stopped" and not step.startswith(("run/", "chapter/"))
        if afresh and deadline - start < MARGIN * float(took):
            print(f"passed over, as it needs more than {float(took) / 60:.1f} minutes.")
            continue
        status, reason = _attempt(step, folder, rehearse, deadline - start)
        row = {"step": step, "status": status, "seconds": f"{time.monotonic() - start:.1f}"}
        ended = {"ended": time.strftime("%Y-%m-%d %H:%M:%S")}
        results.append(folder / "runs" / f"{LOG}.csv", [row | ended | origin])
        print(f"{status} after {row['seconds']} s. {reason}".rstrip(), flush=True)


def record(runs: Path) -> None:
    """Copy the rows of the finished steps to ``book/results``: all of them, or none."""
    done = last_attempts(runs).query("status == 'done'").index
    if done.empty:
        raise ValueError(f"There is nothing to record in {runs}.")
    names = [step.removeprefix("run/") for step in done if step.startswith("run/")]
    names += [f"{step}-cuda" for step in done if step.startswith("bench/")]
    names += ["gpu/estimators"] * ("estimators" in done)
    tables = {name: results.read(runs / f"{name}.csv", as_text=True) for name in [LOG, *names]}
    for name, rows in tables.items():
        clean = all(re.fullmatch("[0-9a-f]{12}", commit) for commit in rows["commit"])
        if not clean or (rows["device"] == EMULATED).any():
            raise ValueError(
                f"{name} has rows of a rehearsal or of edited code, which the book does not take. "
                "Commit, and run again with another --results."
            )
    book = steps.CLONE / "book" / "results"
    log = tables.pop(LOG)
    results.append(book / f"{LOG}.csv", log[log["step"].isin(done)].to_dict("records"))
    for name, rows in tables.items():
        results.write(book / f"{name}.csv", rows)
    print(f"Recorded {', '.join(done)} in {book}. Now run: make refresh")


def main(options: argparse.Namespace) -> int:
    """Run the command. The exit status is 1 if one of its steps stands as failed."""
    if not options.minutes >= 0:
        raise ValueError(f"--minutes must be 0 or more, not {options.minutes}.")
    if (options.rehearse or options.record) and not steps.CHECKS:
        raise ValueError("--rehearse and --record need a clone of the repository.")
    chosen = steps.choose(options.names)
    folder = Path(options.results, "gpu-rehearsal" if options.rehearse else "gpu").resolve()
    if options.minutes:
        run(chosen, folder, 60 * options.minutes, options.rehearse)
    else:
        print(*steps.recipe(chosen if options.names else steps.CORE), sep="\n")
    status = last_attempts(folder / "runs")["status"].astype(object).reindex(chosen)
    table = steps.costs(chosen).assign(status=status.fillna("not run"))
    print(f"\n{table.to_string()}\n\nResults: {folder}")
    if options.rehearse:
        print("A rehearsal is reduced and emulated. It proves nothing about speed or memory.")
    if options.record:
        record(folder / "runs")
    return int((status == "failed").any())
