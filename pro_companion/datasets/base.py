"""What every data set looks like."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and labels, one row an example."""

    X: Any
    """Features of shape (n, d), as an array, or as a SciPy CSR matrix if the file is sparse."""
    Y: np.ndarray
    """Labels of shape (n, q), each 0 or 1, or NaN for a value named in ``unknown=``."""
    label_names: list[str]
    """The name of each column of ``Y``."""

    def take(self, rows: Any) -> "Dataset":
        """Those examples."""
        return Dataset(self.X[rows], self.Y[rows], self.label_names)
