"""Opening the pickles of earlier releases."""

import sys
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..answers import factors
from ..fitting.annotators import Annotators
from .encoding import Encoding

# The modules that they name, and those that have their classes now.
_MOVED = {
    "estimators.people": "estimators.migration",
    "estimators.pro": "estimators.faces",
    "estimators.pu": "estimators.faces",
    "identity.items": "feedback.items",
    "training.maps": "encoders.maps",
    "training.selection": "encoders.scorer",
}


class Team:
    """Holds the annotators of 0.1.0, until :func:`unpickled` converts them."""


def answer_to_pickled_names() -> None:
    """Let ``pickle`` find every class under the name that it had."""
    for old, new in _MOVED.items():
        sys.modules[f"pro_companion.{old}"] = sys.modules[f"pro_companion.{new}"]
    vars(factors)["Habits"] = factors.NoiseRates


def unpickled(state: dict[str, Any]) -> dict[str, Any]:
    """An estimator's attributes in today's form."""
    state = state.copy()
    if team := state.pop("_team", None):
        fields = vars(team).copy()
        state["_annotators"] = Annotators(fields.pop("habits"), np.empty((0, 4)), **fields)
    if scorer := state.get("_scorer"):
        state["_scorer"] = replace(scorer, map=replace(scorer.map))  # Newer fields get defaults.
    if (old := state.get("_encoding")) and hasattr(old, "record"):
        state["_encoding"] = Encoding.restored(asdict(old.record), {"names": old.names}, old.tuned)
    return state
