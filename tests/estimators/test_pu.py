import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pro_companion as pc
from pro_companion.methods import PU_METHODS


def fit(world, tags, **settings):
    return pc.PURanker(kernel="linear", random_state=0, **settings).fit(world.X, tags)


def test_a_prior_undoes_an_uneven_deficit(world):
    tags = world.Y * (np.random.default_rng(0).random((600, 5)) < [0.2, 0.3, 0.9, 0.5, 1])
    model = fit(world, tags, prior=world.Y.mean(0))
    assert np.abs(model.predict_proba(world.new) - world.P).mean() < 0.06
    assert (model.prior_ == world.Y.mean(0)).all()


def test_without_a_prior_the_deficit_is_found_when_classes_are_clear():
    rng = np.random.default_rng(0)
    Y = np.eye(4, dtype=int)[rng.integers(4, size=2000)]
    X = Y + 0.2 * rng.normal(size=Y.shape)
    tags = Y * (rng.random(Y.shape) < [0.9, 0.9, 0.3, 0.15])
    model = pc.PURanker(kernel="linear", random_state=0)
    np.testing.assert_allclose(model.fit(X, tags).prior_, 0.25, rtol=0.3)
    assert pc.metrics.hamming_loss(Y, model.predict(X)) < 0.03
    complete = model.set_params(propensity=1).fit(X, Y)
    np.testing.assert_allclose(complete.prior_, Y.mean(0), rtol=0.03)


@pytest.mark.parametrize("method", PU_METHODS)
def test_named_methods_rank(world, method):
    model = fit(world, world.tags, method=method, prior=world.Y.mean(0))
    assert pc.metrics.ranking_loss(world.truth, model.decision_function(world.new)) < 0.12


def test_codings_agree_and_a_label_may_never_be_given(world):
    tags = np.c_[world.tags, np.zeros(600, int)]
    expected = fit(world, tags, l2=1).predict_proba(world.new)
    assert expected[:, -1].max() < 0.2
    for coded in (2 * tags - 1, tags.astype(bool), scipy.sparse.csr_array(tags)):
        assert (fit(world, coded, l2=1).predict_proba(world.new) == expected).all()


def test_names_align_the_prior_and_held_out_columns(world):
    frame = pd.DataFrame(world.tags, columns=list("abcde"))
    prior = pd.Series(world.Y.mean(0), frame.columns)
    model = fit(world, frame, prior=prior[::-1], l2=1)
    assert model.label_names_ == list("abcde") and (model.prior_ == prior).all()
    assert model.score(world.X, frame[list("edcba")]) == model.score(world.X, world.tags)
    with pytest.raises(ValueError, match=r"'e' is not among.* in prior"):
        fit(world, frame, prior=prior.rename({"e": "f"}))


@pytest.mark.parametrize(
    ("tags", "prior", "message"),
    [
        ([[0, 0]], None, "no tag"),
        ([[2, 0]], None, "must be coded"),
        ([[1]], None, "number of labels"),
        ([[1, 0]], 1.5, "must lie in"),
        ([[1, 0]], [0, 0.5], "prior is 0 for '0'"),
        (scipy.sparse.csr_array((1, 10**9)), None, "the limit is"),
    ],
)
def test_bad_tags_and_priors_are_refused(tags, prior, message):
    with pytest.raises(ValueError, match=message):
        pc.PURanker(prior=prior).fit([[1.0]], tags)


def test_score_is_the_share_of_labels_below_a_tag(world):
    model = fit(world, world.tags, l2=1)
    f = model.decision_function(world.X)
    below = [(f[i] < f[i, j]).sum() / 4 for i, j in np.argwhere(world.tags)]
    estimate, low, high = model.agreement(world.X, world.tags)
    assert low < model.score(world.X, world.tags) == estimate == pytest.approx(np.mean(below))
    assert estimate < high


def test_with_full_labels_the_difference_in_risk_is_exact(world):
    good, poor = fit(world, world.tags, l2=1), fit(world, world.tags[::-1], l2=1)

    def risk(model):
        f, Y = model.decision_function(world.new), world.truth
        return ((Y[:, :, None] > Y[:, None]) & (f[:, :, None] < f[:, None])).sum((1, 2)).mean()

    found = good.risk_difference(poor, world.new, world.truth)
    assert found.estimate == pytest.approx(risk(good) - risk(poor)) and found.high < 0
