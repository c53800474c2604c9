"""The likelihood against a sum over every set of labels, with the factors written out in words."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from pro_companion.answers.factors import SLIP, NoiseRates
from pro_companion.answers.graph import Graph
from pro_companion.answers.likelihood import Likelihood
from pro_companion.feedback import Feedback, Kind

Q = 5


def random_rates(rng):
    ranges = [(0.2, 0.9, Q), (0.01, 0.1, Q), *[(0.6, 0.95, 3)] * 2, (0.02, 0.4, 3), (0.1, 0.9, 3)]
    return NoiseRates(*(torch.tensor(rng.uniform(*limits)) for limits in ranges))


def random_feedback(rng, pairs):
    pairs = [rng.permutation(pair).tolist() for pair in pairs]
    people = rng.choice(np.array(["a", "b", None]), (1, len(pairs)))
    people[0, :2] = "a", "b"
    feedback = Feedback.from_comparisons([pairs], rng.random((1, len(pairs))) < 0.3, people)
    for person in ("a", None):
        feedback += Feedback.from_answers(rng.choice([0, 1, *[np.nan] * 5], (1, Q)), person)
    return feedback + Feedback.from_tags(rng.random((1, Q)) < 0.3)


def chance_of_answers(y, feedback, h):
    chance = 1.0
    for j, tagged in enumerate(feedback.tags()[0]):
        rate = h.propensity[j] if y[j] else h.false_tag_rate[j]
        if not len(feedback.skipped):
            chance *= rate if tagged else 1 - rate
    for row, a in zip(feedback.to_frame().itertuples(), feedback.annotator, strict=True):
        y_j = y[int(row.label)]
        if row.answer in ("yes", "no"):
            right = h.sensitivity[a] if y_j else h.specificity[a]
            chance *= right if (row.answer == "yes") == y_j else 1 - right
        elif row.answer != "tag" and y_j == y[int(row.other)]:
            chance *= h.tie_rate[a] if row.answer == "same" else (1 - h.tie_rate[a]) / 2
        elif row.answer == "same":
            chance *= SLIP
        elif row.answer == "beats":
            chance *= (1 - SLIP) * (1 - h.flip_rate[a] if y_j else h.flip_rate[a])
    return float(chance)


def errors(seed, pairs, skipped=False):
    """Of the log-chance, the posterior, and the gradient as posterior minus prior."""
    rng = np.random.default_rng(seed)
    feedback, rates = random_feedback(rng, pairs), random_rates(rng)
    if skipped:
        feedback = replace(feedback.only(feedback.kind != Kind.TAG), skipped=np.array([0]))
    f = torch.tensor(rng.normal(size=(1, Q)), requires_grad=True)
    p = f.detach().sigmoid().numpy()[0]
    sets = np.array(list(itertools.product([0, 1], repeat=Q)))
    joint = [np.where(y, p, 1 - p).prod() * chance_of_answers(y, feedback, rates) for y in sets]
    posterior = joint @ sets / sum(joint)
    likelihood = Likelihood(Graph.of(feedback), rates)
    value = likelihood.log_chance(f)
    return (
        abs(value.item() - math.log(sum(joint))),
        np.abs(likelihood.posterior(f.detach()).sigmoid().numpy() - posterior).max(),
        np.abs(torch.autograd.grad(value, f)[0].numpy() - (posterior - p)).max(),
    )


@given(st.integers(0, 10_000))
def test_it_is_exact_on_a_forest_even_when_a_pair_is_repeated(seed):
    assert max(errors(seed, [(0, 1), (1, 2), (1, 2), (1, 2), (2, 3)])) < 1e-8


@pytest.mark.parametrize("seed", range(5))
def test_it_is_exact_on_an_item_that_nobody_tried_to_tag(seed):
    assert max(errors(seed, [(0, 1), (1, 2)], skipped=True)) < 1e-8


def test_it_is_close_but_not_exact_on_a_loop():
    worst = [max(errors(seed, [(0, 1), (1, 2), (2, 3), (3, 0)])) for seed in range(20)]
    assert 1e-6 < np.median(worst) < 0.01


def test_the_gradient_in_the_rates_is_the_slope_of_the_value():
    rng = np.random.default_rng(0)
    graph = Graph.of(random_feedback(rng, [(0, 1), (1, 2), (1, 2), (3, 4)]))
    f = torch.tensor(rng.normal(size=(1, Q)))
    rates = [rate.requires_grad_() for rate in random_rates(rng)]
    assert torch.autograd.gradcheck(
        lambda *r: Likelihood(graph, NoiseRates(*r)).log_chance(f), rates
    )


def test_tags_alone_give_their_log_loss():
    rng = np.random.default_rng(0)
    tags, f = rng.random((30, Q)) < 0.3, torch.tensor(rng.normal(size=(30, Q)))
    rates = random_rates(rng)._replace(false_tag_rate=torch.zeros(Q).double())
    expected = log_loss(tags.ravel(), (rates.propensity * f.sigmoid()).ravel(), normalize=False)
    found = Likelihood(Graph.of(Feedback.from_tags(tags)), rates).log_chance(f)
    assert -found.item() == pytest.approx(expected, 1e-4)


def test_a_thousand_answers_on_one_pair_neither_underflow_nor_pad():
    feedback = Feedback.from_comparisons([[(0, 1)] * 1000, *[[(1, 2)]] * 9], label_names=range(Q))
    graph = Graph.of(feedback)
    rates = random_rates(np.random.default_rng(0))._replace(flip_rate=torch.full((3,), 0.01))
    likelihood = Likelihood(graph, rates.to(torch.zeros(1)))
    assert graph.ends.shape == (2, 10) and likelihood.log_chance(torch.zeros(10, Q)).isfinite()
    first = likelihood.posterior(torch.zeros(10, Q))[0].sigmoid()
    assert first[0] > 0.999 and first[1] < 0.001
