"""Tags alone: the first fit, the curves of evidence, and the propensities."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.metrics import f1_score

import pro_companion as pc
from pro_companion.encoders.features import Features
from pro_companion.fitting import curves, least_squares, propensities
from pro_companion.fitting.settings import Settings
from pro_companion.pu.deficits import keep_one


def test_left_out_least_squares_equals_refits(monkeypatch):
    monkeypatch.setattr(least_squares, "PENALTIES", torch.tensor([0.1]))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    tags = X[:, :2] + rng.normal(size=(60, 2)) > 0.5
    fit = least_squares.LeastSquares(
        Features(X, "cpu"), pc.Feedback.from_tags(tags), np.arange(60), 0
    )
    x = (X - X.mean(0)) / np.sqrt(X.var(0).sum())
    target = (tags - tags.mean(0)) / tags.std(0)
    refits = []
    for i in range(60):
        A = np.delete(np.c_[x, np.ones(60)], i, 0)
        theta = np.linalg.solve(A.T @ A + np.diag([6, 6, 6, 6, 0]), A.T @ np.delete(target, i, 0))
        refits.append(x[i] @ theta[:-1])
    found = fit.left_out(torch.arange(60)) / fit.unit
    np.testing.assert_allclose(found, refits, atol=0.01)


@pytest.mark.parametrize("c", [0.2, 0.6])
def test_a_curve_is_the_best_that_scipy_finds_and_its_evidence_peaks_at_the_truth(c):
    z = curves.Z.numpy()
    n = 3000 * np.exp(-((z + 1) ** 2) / 8)
    tagged = n * c * ndtr(1.5 * z + 0.5)
    found = curves.Curves.of(*(torch.tensor(x[None]).float() for x in (tagged, n - tagged)))
    at = found.evidence.argmax()
    level = curves.C[at].item()
    assert level == pytest.approx(c, rel=0.15)

    def loss(ab):
        false = curves.FALSE_TAGS * tagged.sum() / n.sum()
        t = false + (level - false) * ndtr(ab[0] * z + ab[1])
        return -(tagged @ np.log(t) + (n - tagged) @ np.log1p(-t))

    best = minimize(loss, [1, 0], method="Nelder-Mead").x
    np.testing.assert_allclose([found.a[0, at], found.b[0, at]], best, atol=0.03)


@pytest.mark.parametrize("kind", ["vague", "nearly certain", "skipped"])
def test_checks_identify_the_propensities_whatever_the_guess(kind):
    rng = np.random.default_rng(0)
    p = rng.uniform(0, 0.4, (20_000, 3))
    if kind == "nearly certain":
        p = np.where(p < 0.12, 0.99, 0.01)
    c = np.array([0.8, 0.4, 0.1])
    Y = rng.random(p.shape) < p
    rows = np.arange(len(p))
    skipped = (rows < 4000) & (kind == "skipped")
    asked = skipped[:, None] if skipped.any() else rng.random(p.shape) < 0.2
    tags = Y & (rng.random(p.shape) < c) & ~skipped[:, None]
    feedback = pc.Feedback.from_tags(tags, None, skipped)
    feedback += pc.Feedback.from_answers(np.where(asked, Y, np.nan))
    scores = [(rows, torch.special.ndtri(torch.tensor(c * p).float()), torch.ones(len(p), 1))]
    found = propensities.estimate(feedback, scores, Settings())
    if kind == "nearly certain":  # Any lower c leaves these cells as certain, so checks allow it.
        assert (found.numpy() < 1.1 * c).all() and (found.numpy() > 0.5 * c).all()
    else:
        np.testing.assert_allclose(found, c, rtol=0.15)


def test_one_tag_an_item_is_not_taken_for_one_label_an_item():
    rng = np.random.default_rng(0)
    Y = rng.random((2000, 8)) < 0.3
    X = Y + 0.3 * rng.normal(size=Y.shape)
    tags = pc.Feedback.from_tags(keep_one(Y[:1000], rng))
    guessed, complete = (
        pc.LabelRanker(propensity=c, kernel="linear").fit(X[:1000], tags) for c in (None, 1)
    )
    f1 = [f1_score(Y[1000:], m.predict(X[1000:]), average="micro") for m in (guessed, complete)]
    assert f1[0] > 0.87 and f1[0] > f1[1]
    assert guessed.prior_.sum() == pytest.approx(2.4, rel=0.2) and complete.prior_.sum() < 1.1


def test_a_label_that_was_never_offered_is_unknown_and_not_absent():
    rng = np.random.default_rng(0)
    Y = rng.random((500, 4)) < 0.3
    X = Y + 0.3 * rng.normal(size=Y.shape)
    names = 3 * Y + rng.normal(size=Y.shape)
    tags = pc.Feedback.from_tags(Y[:, :3] & (rng.random((500, 3)) < 0.6), list("abc"))
    model = pc.LabelRanker(label_names=list("abcd"), kernel="linear").fit(X, tags, names)
    assert f1_score(Y[:, 3], model.predict(X, base_scores=names)[:, 3]) > 0.75
