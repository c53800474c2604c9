"""The book's figures. A method keeps one colour and one marker throughout."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colour-blind-safe palette, with Tol's wine and indigo.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PINK, SKY = "#D55E00", "#CC79A7", "#56B4E9"
WINE, INDIGO, GREY, BLACK = "#882255", "#332288", "#888888", "#000000"

STYLES = {
    "u-pro": ("u-PRO", RED, "o"),
    "u-pro-ramp": ("u-PRO, ramp", WINE, "<"),
    "u-pro-hinge": ("u-PRO, hinge", INDIGO, ">"),
    "b-pro": ("b-PRO", ORANGE, "s"),
    "u-ccmn": ("u-CCMN", PINK, "^"),
    "b-ccmn": ("b-CCMN", GREY, "v"),
    "sigmoid": ("unweighted sigmoid", BLUE, "D"),
    "logistic": ("unweighted logistic", SKY, "P"),
    "baseline": ("baseline", GREY, "v"),
    "method-1": ("Method 1", ORANGE, "s"),
    "method-2": ("Method 2", PINK, "^"),
    "method-3": ("Method 3", RED, "o"),
    "method-3/pearson": ("Method 3, Pearson prior", WINE, "<"),
    "method-3/naive": ("Method 3, naive prior", INDIGO, ">"),
    "warm/method-3": ("Method 3, after the hinge", GREEN, "X"),
    "warm/method-3/pearson": ("the same, Pearson prior", SKY, "P"),
    "against-all": ("against all", BLUE, "D"),
    "any-loss": ("any loss (logistic)", SKY, "P"),
    "non-negative": ("non-negative", WINE, "h"),
    "auto": ("the default", GREEN, "X"),
    "auto/linear": ("the default, kept linear", GREEN, "x"),
    "auto/logistic": ("unweighted logistic, converged", SKY, "x"),
    "auto/prior": ("the default, true prior", GREEN, "P"),
    "auto/full-labels": ("the default, full labels", BLACK, "*"),
    "converged/u-pro": ("u-PRO, converged", RED, "8"),
    "converged/b-pro": ("b-PRO, converged", ORANGE, "d"),
    "converged/sigmoid": ("unweighted sigmoid, converged", BLUE, "d"),
    "converged/baseline": ("baseline, converged", GREY, "^"),
    "converged/method-3": ("Method 3, converged", RED, "8"),
    "assume-negative": ("assume negative", ORANGE, "p"),
    "weak-negative": ("weak assume negative", PINK, "h"),
    "entropy": ("entropy maximisation", WINE, "d"),
    "role": ("ROLE", BLUE, "<"),
    "large-loss": ("large-loss rejection", SKY, ">"),
    "hill": ("Hill", RED, "^"),
    "balanced": ("balanced logistic regression", INDIGO, "o"),
    "scikit-learn": ("scikit-learn", INDIGO, "s"),
    "majority-vote": ("majority vote", GREY, "o"),
    "dawid-skene": ("Dawid-Skene", PINK, "D"),
    "frequency": ("fixed list, by frequency", GREY, "d"),
    "full-labels": ("full labels", BLACK, "*"),
    "pair": ("random pairs", GREEN, "X"),
    "yes-no": ("yes or no", INDIGO, "o"),
    "chosen-questions": ("chosen questions", RED, "D"),
    "random-questions": ("random questions", INDIGO, "o"),
    "tag": ("single tags", ORANGE, "^"),
}

# These often coincide with another method, which then shows inside their marker.
_HOLLOW = {"u-pro", "u-pro-hinge", "u-ccmn", "method-1", "method-2", "method-3"}
_LEVEL = {"full-labels": ":", "frequency": "-."}

AXES = {
    "K": "comparisons an example, K",
    "deficit": "share of labels deleted",
    "ranking_loss": "ranking loss ↓",
    "hamming_loss": "Hamming loss ↓",
    "coverage": "coverage ↓",
    "average_precision": "average precision ↑",
    "mean_recall": "mean recall over labels ↑",
    "steps": "steps, of one example each",
    "micro_f1": "micro-F1 ↑",
    "mean_class_ap": "mAP ↑",
}

DATASETS = {
    "multi-mnist": "Multi-MNIST",
    "multi-kmnist": "Multi-KMNIST",
    "multi-fmnist": "Multi-FMNIST",
    "voc": "VOC2007",
    "coco-subset": "COCO subset",
    "coco-captions": "COCO captions",
    "docred": "DocRED",
    "brighter": "BRIGHTER",
    "banking": "NLU++ banking",
    "hotels": "NLU++ hotels",
    "goemotions": "GoEmotions",
    "ranked-scenes": "ranked scenes",
}


def use_book_style() -> None:
    """Set Matplotlib's defaults to the book's."""
    plt.rcParams.update(
        {
            "figure.figsize": (7, 3.2),
            "figure.dpi": 120,
            "figure.constrained_layout.use": True,
            "figure.constrained_layout.hspace": 0.06,
            "font.size": 9.5,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": plt.cycler(color=[BLUE, RED, GREEN, ORANGE, PINK, SKY, GREY]),
            "legend.frameon": False,
            "lines.markersize": 4.5,
        }
    )


def style(method: str) -> dict[str, Any]:
    """The ``label``, ``color`` and ``marker`` of a method, as keywords for ``plot``."""
    return dict(zip(("label", "color", "marker"), STYLES[method], strict=True))


def stand_ins(rows: pd.DataFrame) -> pd.DataFrame:
    """The recorded rows that ``experiments.reproduce`` put in place of runs that lacked data."""
    return rows[rows["recorded"].eq(True)] if "recorded" in rows else rows[:0]


def curves(ax: Axes, rows: pd.DataFrame, x: str, y: str, methods: Sequence[str]) -> None:
    """Each method's mean of ``y`` against ``x``, with a band of one standard deviation.

    Full labels and the fixed list do not depend on ``x``, so they are level lines.
    """
    for method in methods:
        runs, look = rows[rows["method"] == method].groupby(x)[y], style(method)
        mean, spread = runs.mean().dropna(), runs.std().fillna(0)
        if len(mean) and method in _LEVEL:
            ax.axhline(mean.mean(), color=BLACK, label=look["label"], ls=_LEVEL[method], lw=1.1)
        elif len(mean):
            look |= {"ms": 8, "mfc": "none"} if method in _HOLLOW else {}
            ax.plot(mean, lw=1.3, **look)
            low, high = mean - spread[mean.index], mean + spread[mean.index]
            ax.fill_between(mean.index, low, high, color=look["color"], alpha=0.15, lw=0)
    ax.set(xlabel=AXES.get(x, x), ylabel=AXES.get(y, y))
    if pd.api.types.is_integer_dtype(rows[x]):
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def legend(figure: Figure, columns: int = 4, extra: Sequence[Line2D] = ()) -> None:
    """One legend above all panels, with each label once."""
    pairs = [zip(*ax.get_legend_handles_labels(), strict=True) for ax in figure.axes]
    handles = {label: handle for panel in pairs for handle, label in panel}
    figure.legend(handles=[*handles.values(), *extra], loc="outside upper center", ncols=columns)


def panels(
    rows: pd.DataFrame,
    x: str,
    y: str,
    methods: Sequence[str],
    by: str = "dataset",
    published: pd.DataFrame | None = None,
) -> None:
    """:func:`curves` for each value of ``by``, three abreast.

    With ``published`` points, a second row shows them below ours, on the same scale.
    """
    values = list(rows[by].unique())
    width = min(3, len(values))
    height = 2 if published is not None else -(-len(values) // width)
    figure, axes = plt.subplots(
        height,
        len(values) if published is not None else width,
        figsize=(8, 0.7 + 2.3 * height),
        sharey="col" if published is not None else "none",
        squeeze=False,
    )
    sources = [("", rows)] if published is None else [(": ours", rows), (": published", published)]
    cells = [(value, *source) for source in sources for value in values]
    for ax, (value, suffix, table) in zip(axes.flat, cells, strict=False):
        curves(ax, table[table[by] == value], x, y, methods)
        ax.set_title((DATASETS.get(value, value) if by == "dataset" else f"{value} {by}") + suffix)
        if (stand_ins(table)[by] == value).any():
            ax.set_title(f"{ax.get_title()}\nrecorded")
        if not ax.get_subplotspec().is_first_col():
            ax.set_ylabel("")
    for ax in axes.flat[len(cells) :]:
        ax.remove()
    legend(figure)
