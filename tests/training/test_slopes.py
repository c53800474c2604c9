"""Each closed form against autograd of the loss that the book shows."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import pro_companion as pc
from pro_companion import ccmn, surrogates
from pro_companion.objective import Objective, Supervision
from pro_companion.pro import losses as pro
from pro_companion.pu import losses as pu
from pro_companion.training import slopes

N, RUNS, COPIES, Q = 9, 2, 3, 5
FROM_COMPARISONS = [pro.weighted, ccmn.unbiased]
FROM_TAGS = [pu.given_against_rest, pu.weighted, pu.against_all, pu.any_loss]


def stacked(method, surrogate, rng):
    Y = torch.from_numpy(rng.random((N, Q)) < 0.4)
    objectives = []
    for run in range(RUNS):
        if method in FROM_COMPARISONS:
            labels = torch.from_numpy(pc.sample_comparisons(Y, 2 + run, random_state=rng))
        else:
            labels = torch.from_numpy(pc.drop_labels(Y, 0.5 * run, random_state=rng)).bool()
        objectives.append(method(Supervision(labels, Q, Y.double().mean(0), Y), surrogate))
    return Objective.stack(objectives).to("cpu", torch.float64)


def check(objective, scores):
    before = scores.clone()
    ours = slopes.slope(objective, scores)
    assert torch.equal(scores, before)
    for copy in range(COPIES):
        plain = torch.autograd.functional.jacobian(
            lambda f: objective(f).sum(), scores[:, :, copy].contiguous()
        )
        torch.testing.assert_close(ours[:, :, copy], plain, atol=1e-10, rtol=1e-10)


@pytest.mark.parametrize("method", FROM_COMPARISONS + FROM_TAGS)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(list(surrogates.SURROGATES)), st.integers(0, 10_000), st.booleans())
def test_a_slope_is_the_gradient_of_its_loss(method, surrogate, seed, at_kinks):
    rng = np.random.default_rng(seed)
    scores = torch.from_numpy(rng.normal(size=(N, RUNS, COPIES, Q)))
    check(stacked(method, surrogate, rng), scores.round() if at_kinks else scores)


@pytest.mark.parametrize("name", slopes.PUSHES)
def test_a_push_is_minus_the_derivative_even_at_the_kinks(name):
    t = torch.tensor([-50, -1.5, -1, -0.3, 0, 0.3, 1, 1.5, 50]).double().requires_grad_()
    (derivative,) = torch.autograd.grad(surrogates.get(name)(t).sum(), t)
    torch.testing.assert_close(slopes.PUSHES[name](t.detach().clone()), -derivative)


@pytest.mark.parametrize("method", [ccmn.unbiased, pu.weighted, pu.any_loss])
def test_blocks_of_labels_and_kept_pads_change_nothing(method, monkeypatch):
    monkeypatch.setattr(ccmn, "CPU_PAIRS", 1)
    monkeypatch.setattr(pu, "_shapes_are_fixed", lambda _: True)
    rng = np.random.default_rng(0)
    check(stacked(method, "logistic", rng), torch.from_numpy(rng.normal(size=(N, RUNS, COPIES, Q))))


def test_a_batch_with_no_tag_has_no_slope():
    nothing = Supervision(torch.zeros(N, Q, dtype=torch.bool), Q)
    objective = Objective.stack([pu.given_against_rest(nothing, "hinge")]).to("cpu")
    assert not slopes.slope(objective, torch.ones(N, 1, COPIES, Q)).any()


def test_any_other_loss_goes_through_autograd():
    rng = np.random.default_rng(0)

    def squares(data, surrogate):
        return Objective(
            lambda f, s, surrogate: ((f - 1.0 * s) ** 2).sum(-1), surrogate, (data.labels,)
        )

    objective = stacked(squares, "log", rng)
    check(objective, torch.from_numpy(rng.normal(size=(N, RUNS, COPIES, Q))))
