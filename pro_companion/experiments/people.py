"""How real people answer, and what can be learned from them. See :doc:`/book/people`.

``places`` is always of shape (n, people, q): where each person put each label, from 0 for the most
relevant, with q for every label that they found irrelevant.
"""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import torch

from ..estimators import LabelRanker
from ..estimators.assessment import ratio
from ..feedback import NOBODY, Feedback
from ..methods import PRO_METHODS
from ..pro.annotators import ask_people, sample_comparisons
from .contest import Contest
from .data import catalogue, scenes
from .grids import Cell, Experiment
from .linear import REPEATS, Rows, measure

SCENES = "ranked-scenes"
PEOPLE = 5
CLICKERS = ["3", "4"]


def _from_comparisons(cells: list[Cell], device: torch.device) -> Rows:
    job = cells[0]
    train, test = catalogue.split(SCENES, device)
    if job["source"] == "simulated":
        pairs = sample_comparisons(train.Y, job["K"], random_state=job["seed"])
    else:
        pairs, _ = ask_people(scenes.rankings("train"), job["K"], job["seed"])
    contest = Contest(train, test, pairs, job["seed"], device)
    return (contest.row(cell["method"]) for cell in cells)


def share(events: np.ndarray, cases: np.ndarray) -> dict[str, float]:
    """The share of cases with the event, and its 95% interval. A row's cases are one draw."""
    counts = [flags.reshape(len(flags), -1).sum(1) for flags in (events & cases, cases)]
    ends = np.clip(ratio(*counts), 0, 1).tolist()
    return dict(zip(("observed", "observed_low", "observed_high"), ends, strict=True))


def meetings(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether a person found both j and k relevant, and put j first: (n, people, q, q) each."""
    q = places.shape[-1]
    j = places[..., :, None]
    k = places[..., None, :]
    both = (j < q) & (k < q) & ~np.eye(q, dtype=bool)
    return both, both & (j < k)


def tie_rules(known: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
    """Each rule's chance that j goes before k in ``places``. Its rates come from ``known``."""
    q = places.shape[-1]
    relevant = known < q
    votes = (places < q).sum(1, keepdims=True) - (places < q)
    alone = (relevant[..., :, None] & ~relevant[..., None, :]).sum((0, 1))
    won = meetings(known)[1].sum((0, 1))
    return {
        "proportional": (alone + 0.5) / (alone + alone.T + 1),
        "likelier": (1 + np.sign(votes[..., :, None] - votes[..., None, :])) / 2,
        "habit": (won + 0.5) / (won + won.T + 1),
    }


def _rules(cells: list[Cell], device: torch.device) -> Rows:
    """How often the label that a rule favours should go first, and does, on the test part."""
    places = scenes.rankings("test")
    both, first = meetings(places)
    rules = tie_rules(scenes.rankings("train"), places)
    for cell in cells:
        chance = np.broadcast_to(rules[cell["rule"]], both.shape)
        cases = both & (chance > 0.5)
        yield {"cases": cases.sum(), "predicted": chance[cases].mean()} | share(first, cases)


def _pairs(cells: list[Cell], device: torch.device) -> Rows:
    """How often the first label of a pair goes first, and each rule's forecast of that."""
    places = scenes.rankings("train")
    both, first = meetings(places)
    rules = tie_rules(places, places)
    for cell in cells:
        j, k = map(scenes.LABELS.index, cell["pair"].split("/"))
        cases = both[..., j, k]
        neither = places[..., j] == places[..., k]
        row = {"cases": cases.sum(), "both": cases.mean(), "neither": neither.mean()}
        for name in ("proportional", "likelier"):
            row[name] = np.broadcast_to(rules[name], both.shape)[..., j, k][cases].mean()
        yield row | share(first[..., j, k], cases)


def with_clickers(places: np.ndarray, each: int, rng: np.random.Generator) -> Feedback:
    """``each`` pairs an item, shared among three real people and two simulated random clickers."""
    n, _, q = places.shape
    who = rng.integers(PEOPLE, size=(n, each))
    seed = int(rng.integers(2**31))  # With one seed, everyone is shown the same pairs.
    real = rng.choice(places.shape[1], PEOPLE - len(CLICKERS), replace=False)
    own = [ask_people(places[:, [person]], each, seed)[0] for person in real]
    own += [rng.permuted(own[0], axis=2) for _ in CLICKERS]
    pairs = np.stack(own)[who, np.arange(n)[:, None], np.arange(each)]
    return Feedback.from_comparisons(pairs, annotators=who, label_names=range(q))


def _annotators(cells: list[Cell], device: torch.device) -> Rows:
    train, test = catalogue.split(SCENES, device)
    for cell in cells:
        feedback = with_clickers(scenes.rankings("train"), 8, np.random.default_rng(cell["seed"]))
        clicked = np.isin(np.array(feedback.annotator_names)[feedback.annotator], CLICKERS)
        if cell["annotators"] == "left-out":
            feedback = feedback.only(~clicked)
        elif cell["annotators"] == "unnamed":
            nobody = np.full_like(feedback.annotator, NOBODY)
            feedback = replace(feedback, annotator=nobody, annotator_names=())
        model = LabelRanker(device=device, random_state=cell["seed"]).fit(train.X, feedback)
        row = measure(train, test, torch.from_numpy(model.decision_function(test.X)))
        if cell["annotators"] == "named":
            row |= model.annotators_["reliability"].sort_index().add_prefix("person_").to_dict()
        yield row


_METHODS = ["u-pro", "b-pro", "sigmoid", "logistic", "auto"]
EXPERIMENTS = {
    "people-comparisons": Experiment(
        "Learning from people's comparisons, and from simulated ones",
        {"source": ["people", "simulated"], "method": _METHODS, "K": [8], "seed": REPEATS},
        ("method",),
        _from_comparisons,
        choices={"method": list(PRO_METHODS)},
        data=(SCENES,),
    ),
    "people-rules": Experiment(
        "Which rule says how people order two relevant labels?",
        {"rule": ["proportional", "likelier", "habit"]},
        ("rule",),
        _rules,
        data=(SCENES,),
    ),
    "people-pairs": Experiment(
        "How people order each pair of relevant labels",
        {"pair": ["/".join(pair) for pair in combinations(scenes.LABELS, 2)]},
        ("pair",),
        _pairs,
        choices={"pair": ["/".join(pair) for pair in permutations(scenes.LABELS, 2)]},
        data=(SCENES,),
    ),
    "annotators": Experiment(
        "Three people's comparisons, mixed with those of two simulated random clickers",
        {"annotators": ["named", "unnamed", "left-out"], "seed": REPEATS},
        ("seed",),
        _annotators,
        data=(SCENES,),
    ),
}
