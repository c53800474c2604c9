"""The steps ``tests`` and ``estimators`` of ``python -m pro_companion gpu``."""

import os
import re
import sys
from pathlib import Path

import pandas as pd
import torch

from pro_companion.experiments import results
from pro_companion.experiments.gpu import steps

from . import estimators

ASKS_FOR_A_GPU = re.compile(r"mark\.gpu|def test\w+\([^)]*\bdevice\b")


def run_tests():
    """The tests marked ``gpu``. Other files are left unread, since some import Jupyter."""
    import pytest

    os.chdir(steps.CLONE)
    files = sorted(Path("tests").rglob("test_*.py"))
    files = [str(file) for file in files if ASKS_FOR_A_GPU.search(file.read_text("utf-8"))]
    sys.exit(pytest.main(["-q", "-m", "gpu", *files]))


def run_estimators():
    """Fit each estimator, and fail if the GPU ranks differently from the CPU."""
    origin = results.provenance("python -m pro_companion gpu estimators", torch.device("cuda"))
    rows = pd.DataFrame(estimators.rows(estimators.simulate()))
    print(rows.to_string(index=False))
    results.write(Path("runs/gpu/estimators.csv"), rows.assign(**origin))
    agree = (rows["cuda_ranking_loss"] - rows["cpu_ranking_loss"]).abs() <= estimators.TOLERANCE
    if not agree.all():
        sys.exit(f"The GPU and the CPU disagree: {'; '.join(rows['estimator'][~agree])}.")


if __name__ == "__main__":
    {"tests": run_tests, "estimators": run_estimators}[sys.argv[1]]()
