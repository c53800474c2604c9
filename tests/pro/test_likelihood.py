import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pro_companion.pro.annotators import ask_people
from pro_companion.pro.likelihood import SLIP, Answers


def chance(y_j, y_k, tied, flip, candour):
    """The annotator in words, for known labels."""
    if tied:
        return candour * (y_j == y_k) + SLIP
    return (1 - candour) / 2 if y_j == y_k else (1 - flip if y_j else flip)


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.floats(0.01, 0.4), st.sampled_from([0, 0.3, 0.9]))
def test_the_loss_is_half_the_log_chance_of_each_labels_answers(seed, flip, candour):
    rng = np.random.default_rng(seed)
    pairs = [rng.permutation(p).tolist() for p in [(0, 2), (2, 4), (0, 4), (2, 3)]]
    tied = [candour > 0, False, False, False]
    f = torch.tensor(rng.normal(size=(1, 5)) * 2)
    p, expected = f[0].sigmoid().tolist(), 0
    for label in range(5):
        own = [(j, k, t) for (j, k), t in zip(pairs, tied, strict=True) if label in (j, k)]
        total = sum(
            math.prod(p[j] if y[j] else 1 - p[j] for j in range(5))
            * math.prod(chance(y[j], y[k], t, flip, candour) for j, k, t in own)
            for y in itertools.product([0, 1], repeat=5)
        )
        expected -= math.log(total) / 2
    answers = Answers(torch.tensor([[*pairs, [-1, -1]]]), torch.tensor([[*tied, False]]))
    objective = answers.likelihood(flip, candour).to("cpu", torch.float64)
    assert objective(f).item() == pytest.approx(expected)


def test_doubt_costs_half_the_fisher_information_of_the_answers():
    f = torch.tensor([[-1.0, -1.0]], dtype=torch.float64, requires_grad=True)
    beats = 0.5 + (f.sigmoid()[0, 0] - f.sigmoid()[0, 1]) / 2
    fisher = torch.autograd.grad(beats, f)[0].square().sum() / (beats * (1 - beats))
    answers = Answers(torch.tensor([[[0, 1], [-1, -1]]]))
    high, low = (answers.likelihood(0.01, doubt=v).to("cpu", f.dtype)(f) for v in (3, 0))
    assert (high - low).item() == pytest.approx(3 * fisher.item() / 2)


def test_people_answer_as_they_ranked():
    places = np.tile([2, 0, 4, 4], (50, 3, 1))
    pairs, level = ask_people(places, 6, random_state=0)
    winner, loser = np.moveaxis(places[0, 0][pairs], -1, 0)
    assert (winner <= loser).all() and (level == (winner == loser)).all()
    assert 10 < (pairs[level][:, 0] == 2).sum() < 40
