"""Expectation propagation, against quadrature, refits and autograd."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import norm

import pro_companion as pc
from pro_companion.answers.graph import Graph
from pro_companion.answers.likelihood import Likelihood
from pro_companion.encoders import maps
from pro_companion.fitting import default, design, sweep
from pro_companion.fitting.annotators import usual_rates
from pro_companion.fitting.prior import Prior
from pro_companion.fitting.problem import Problem
from pro_companion.fitting.settings import Settings
from tests.emulation import emulated_gpu

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1300, 6)) * (RNG.random((1300, 6)) < 0.7)
Y = (RNG.normal(size=(1300, 8)) < X @ RNG.normal(size=(6, 8)) * 0.6 - np.linspace(0, 2, 8)) * 1
MIXED = (
    pc.Feedback.from_tags(pc.drop_labels(Y[:300], 0.5, random_state=0))
    + pc.Feedback.from_comparisons(pc.sample_comparisons(Y[:300], 2, random_state=0))
    + pc.Feedback.from_answers(
        np.where(RNG.random((300, 8)) < 0.08, Y[:300], np.nan), RNG.integers(3, size=(300, 8))
    )
)
FIXED = Settings(hyper_spread=1e-4, firm_spread=1e-4, rate_spread=1e-4, sweeps=40)


def propagate(problem, feedback, sweeps=None):
    prior = Prior(problem, problem.linear, feedback)
    return default.propagate(problem, prior, feedback, sweeps=sweeps)


def posterior(X, answers):
    problem = Problem(X, 2, "linear", None, None, torch.device("cpu"), RNG, FIXED)
    return propagate(problem, pc.Feedback.from_answers(answers))


def test_the_slope_is_that_of_the_log_of_the_answers_chance():
    rates = usual_rates(MIXED, torch.full((8,), 0.5), Settings())
    likelihood = Likelihood(Graph.of(MIXED), rates)
    z = torch.tensor(RNG.normal(size=MIXED.shape), requires_grad=True)
    p = torch.special.ndtr(z)
    (expected,) = torch.autograd.grad(likelihood.log_chance(p.logit()), z)
    np.testing.assert_allclose(sweep.derivatives(z.detach(), likelihood)[0], expected, atol=1e-6)


def test_the_posterior_is_near_the_exact_one():
    found = posterior(X[:30, :1], Y[:30, :2])
    x = (X[:30, 0] - X[:30, 0].mean()) / X[:30, 0].std()
    w, b = np.meshgrid(*[np.linspace(-6, 6, 241)] * 2)
    _, alpha, tau2 = found.prior.variances()[:, 0]
    prior = norm.pdf(w, 0, alpha.sqrt()) * norm.pdf(b, found.prior.mean()[0], tau2.sqrt())
    p = 0.003 + 0.994 * ndtr(w[..., None] * x + b[..., None])
    mass = prior * np.where(Y[:30, 0], p, 1 - p).prod(-1)
    weight, bias = found.design.linear(found.theta)
    for grid, mean, variance in zip((w, b), (weight[0], bias), found.variances[1:], strict=True):
        exact = np.average(grid, weights=mass)
        assert mean[0].item() == pytest.approx(exact, abs=0.05)
        assert variance[0].item() == pytest.approx(
            np.average((grid - exact) ** 2, None, mass), 0.35
        )


def test_left_out_scores_are_nearer_to_refits_than_the_fitted_scores_are():
    found = posterior(X[:40], Y[:40, :2])
    refits = []
    for i in range(8):
        refit = posterior(X[:40], np.where(np.arange(40)[:, None] == i, np.nan, Y[:40, :2]))
        refits.append(next(found.design.scores(refit.theta))[i])
    fitted = next(found.design.scores(found.theta))
    left_out, _ = found.cavity(found.sites[0], fitted)
    near, far = ((f[:8] - torch.stack(refits)).abs().mean() for f in (left_out, fitted))
    assert near < 0.4 * far


@pytest.mark.parametrize("d", [30, 80, 300])
def test_with_about_as_many_features_as_items_noise_is_not_learned(d):
    rng = np.random.default_rng(d)
    noise = rng.normal(size=(80, d))
    coins = pc.Feedback.from_answers(rng.random((80, 30)) < 0.5)
    problem = Problem(noise, 30, "linear", None, None, torch.device("cpu"), rng)
    found = propagate(problem, coins, sweeps=48)
    assert found.criterion() < 80 * 30 * np.log(0.5)  # No held-out score can foretell a coin.


def scores(features=X, **parameters):
    model = pc.LabelRanker(kernel="linear", random_state=0, **parameters)
    return model.fit(features[:300], MIXED).decision_function(features)


def test_the_paths_for_large_data_agree_with_the_usual_ones(monkeypatch):
    expected = scores()
    for owner, name in (maps, "MAX_COPY"), (design, "MAX_COPY"), (design, "BLOCK"):
        monkeypatch.setattr(owner, name, 1)
    monkeypatch.setattr(sweep, "MANY_SITES", 0)
    for features in X, scipy.sparse.csr_array(X):
        np.testing.assert_allclose(scores(features), expected, rtol=0.05, atol=0.1)


def test_a_sweep_waits_for_the_host_twice_at_most():
    waits = []
    for sweeps in 4, 8:
        with emulated_gpu() as gpu:
            gpu.waits = 0
            scores(max_iter=sweeps)
            waits.append(gpu.waits)
    assert waits[0] > 0 and waits[1] - waits[0] <= 2 * 4


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_any_answers_at_all_give_moderate_scores(seed):
    """Few items or labels, many answers on each, and contradictions."""
    rng = np.random.default_rng(seed)
    n, q, d, K = (rng.choice(sizes) for sizes in ([1, 3, 80], [2, 3, 20], [1, 40], [1, 5, 60]))
    features = rng.normal(size=(n, d))
    f = features @ rng.normal(size=(d, q)) + rng.choice([0, 1, 100]) * rng.normal(size=(n, q))
    pairs = np.argsort(rng.random((n, K, q)))[..., :2]
    j, k = np.moveaxis((f > 0 if seed % 2 else f)[np.arange(n)[:, None, None], pairs], 2, 0)
    pairs = np.where((j > k)[..., None], pairs, pairs[..., ::-1])
    feedback = replace(pc.Feedback.from_comparisons(pairs), n_labels=q)
    if rng.random() < 0.3:
        feedback += pc.Feedback.from_tags(rng.random((n, q)) < 0.2)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = pc.LabelRanker(random_state=0).fit(features, feedback)
    assert np.abs(model.decision_function(features)).max() < 1000
