"""Verdicts on PRO Figures 2 and 3, from rows. See :doc:`/book/experiments-photographs`."""

import pandas as pd

from . import photographs, results

PROTOCOLS = {2: "voc-paper", 3: "coco-paper"}
"""The experiment that follows each of the PRO paper's figures."""
SIGNS = {"ranking_loss": 1, "hamming_loss": 1, "coverage": 1, "average_precision": -1}
"""The paper's metrics, each with the sign that makes lower better."""
CLEAR = 0.8  # u-PRO has learned from the pictures if its ranking loss is below this of the list's.


def judge(figure: int, rows: pd.DataFrame) -> str:
    """Whether u-PRO has the best mean of the paper's methods, on each metric at each K of ``rows``.

    "Reproduced" needs that at all those points, and "partly reproduced" at half or more. Nothing
    follows unless u-PRO clearly beats the fixed list.
    """
    listed = rows.query("method == 'frequency'")["ranking_loss"].mean()
    rows = rows.merge(results.published(figure)[["method", "K"]])
    means = rows.groupby(["K", "method"])[list(SIGNS)].mean() * pd.Series(SIGNS)
    ours = means.xs("u-pro", level="method")
    if not ours["ranking_loss"].min() < CLEAR * listed:
        return "Inconclusive"
    first = (ours < means.drop(index="u-pro", level="method").groupby("K").min()).to_numpy()
    if first.all():
        return "Reproduced"
    return "Partly reproduced" if first.mean() >= 0.5 else "Not reproduced"


def verdict(figure: int) -> str:
    """:func:`judge` the paper's own protocol, once all its runs are recorded."""
    name = PROTOCOLS[figure]
    experiment = photographs.EXPERIMENTS[name]
    rows = experiment.own(results.recorded(name)) if results.has_recorded(name) else []
    return judge(figure, rows) if len(rows) == len(experiment.cells()) else "Not tested"
