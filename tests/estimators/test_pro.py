import warnings

import numpy as np
import pytest

import pro_companion as pc
from pro_companion.methods import PRO_METHODS


def fit(world, pairs, ties=None, **settings):
    return pc.PRORanker(kernel="linear", random_state=0, **settings).fit(world.X, pairs, ties)


def error(model, world):
    return np.abs(model.predict_proba(world.new) - world.P).mean()


def true_ties(Y, pairs):
    shown = Y[np.arange(len(Y))[:, None, None], pairs]
    return shown[..., 0] == shown[..., 1]


def test_the_default_recovers_the_probabilities_and_ties_help(world):
    plain = error(fit(world, world.pairs), world)
    assert error(fit(world, world.pairs, true_ties(world.Y, world.pairs)), world) < plain < 0.06


@pytest.mark.parametrize("method", [m for m in PRO_METHODS if m != "u-ccmn"])
def test_named_methods_rank_but_give_no_probabilities(world, method):
    model = fit(world, world.pairs, true_ties(world.Y, world.pairs), method=method)
    assert pc.metrics.ranking_loss(world.truth, model.decision_function(world.new)) < 0.12
    assert (model.predict(world.new).sum(1) == 1).all()
    assert not hasattr(model, "predict_proba")


def test_ragged_lists_equal_padding_and_a_label_may_never_be_compared(world):
    warnings.simplefilter("ignore")  # Labels that are never compared make a shortlist of the rest.
    ragged = [row[: i % 4].tolist() for i, row in enumerate(world.pairs)]
    padded = np.where(np.arange(5)[:, None] < np.arange(600)[:, None, None] % 4, world.pairs, -1)
    found = fit(world, ragged, n_labels=7).decision_function(world.new)
    assert found.shape == (2000, 7) and np.isfinite(found).all()
    expected = fit(world, padded, n_labels=7).decision_function(world.new)
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize(
    ("pairs", "settings", "message"),
    [
        ([[(0, 0)]], {}, "compared with itself"),
        ([[(0, 3)]], {"n_labels": 3}, "n_labels must be .* from 4"),
        ([[(0, np.nan)]], {}, "not NaN"),
        ([[]], {}, "only padding"),
        ([[(0, 10**9)]], {}, "labels, but the limit"),
        ([[(0, 1)]], {"method": "u-ccmn"}, "method must be"),
    ],
)
def test_bad_comparisons_are_refused(pairs, settings, message):
    with pytest.raises(ValueError, match=message):
        pc.PRORanker(**settings).fit([[1.0]], pairs)


def test_coin_tosses_do_not_draw_a_flexible_fit_to_one_half():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(600, 60)), rng.random((600, 60)) < 0.025
    model = pc.PRORanker(l2=0.1, kernel="linear", random_state=0)
    model.fit(X, pc.sample_comparisons(Y, 30, random_state=0))
    assert model.predict_proba(X).mean() < 0.3


def test_ties_must_match_the_comparisons(world):
    with pytest.raises(ValueError, match="ties must"):
        fit(world, world.pairs, np.ones((600, 4)))


def test_score_is_the_share_of_agreed_answers(world):
    model, pairs = fit(world, world.pairs, l2=1), world.pairs
    f, ties = model.decision_function(world.X), true_ties(world.Y, pairs)
    agreed = np.array([[f[i, j] > f[i, k] for j, k in row] for i, row in enumerate(pairs)])
    assert model.score(world.X, pairs) == pytest.approx(agreed.mean())
    assert model.score(world.X, pairs, ties) == pytest.approx(np.where(ties, 0.5, agreed).mean())


def test_the_interval_covers_the_true_difference_in_risk(world):
    good, poor = fit(world, world.pairs, l2=1), fit(world, world.pairs[:, :1, ::-1], l2=1)

    def risk(model):
        f, Y = model.decision_function(world.new), world.truth
        return ((Y[:, :, None] > Y[:, None]) & (f[:, :, None] < f[:, None])).sum((1, 2)).mean()

    true, covered = risk(good) - risk(poor), 0
    for seed in range(200):
        rows = np.random.default_rng(seed).integers(2000, size=300)
        pairs = pc.sample_comparisons(world.truth[rows], 3, random_state=seed)
        _, low, high = good.risk_difference(poor, world.new[rows], pairs)
        covered += low < true < high
    assert true < 0 and 180 <= covered < 200
