"""Honest data on which a default could silently lose to something simpler."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import f1_score

import pro_companion as pc


@pytest.mark.parametrize("X", [np.ones((40, 2)), np.random.default_rng(0).normal(size=(40, 5))])
def test_a_unanimous_chain_is_ranked_as_it_was_said(X):
    model = pc.PRORanker(random_state=0).fit(X, [[(j, j + 1) for j in range(7)]] * 40)
    assert model.rank_labels(X) == [list("01234567")] * 40


def test_degrees_of_relevance_choose_bradley_terry_and_the_posterior_follows(world, tmp_path):
    rng = np.random.default_rng(0)
    degrees = logit(world.P[:600]) + rng.normal(size=(600, 5))
    pairs = np.argsort(rng.random((600, 6, 5)))[..., :2]
    j, k = np.moveaxis(degrees[np.arange(600)[:, None, None], pairs], 2, 0)
    feedback = pc.Feedback.from_comparisons(np.where((j > k)[..., None], pairs, pairs[..., ::-1]))
    X = world.new[:600]
    pc.LabelRanker(kernel="linear", random_state=0).fit(X, feedback).save(tmp_path / "model")
    model = pc.load_model(tmp_path / "model")
    assert model.comparison_model_ == "bradley-terry"

    def disagreement(p):
        return np.mean(p[feedback.item, feedback.label] < p[feedback.item, feedback.other])

    assert disagreement(model.posterior(X, feedback)) < 0.5 * disagreement(model.predict_proba(X))
    coin_tosses = pc.Feedback.from_comparisons(world.pairs)
    assert model.fit(world.X, coin_tosses).comparison_model_ == "binary"


def test_a_shortlist_ranks_as_well_as_the_logistic_loss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 5))
    f = X @ rng.normal(size=(5, 12)) / 3 + np.linspace(1.5, -4, 12)
    Y = rng.logistic(size=f.shape) < f
    keys = 2 * f[:600, None] + rng.gumbel(size=(600, 6, 12))  # Likely labels are shown most.
    pairs = rng.permuted(np.argsort(-keys)[..., :2], axis=2)
    shown = Y[np.arange(600)[:, None, None], pairs]
    pairs = np.where(shown[..., 1:] > shown[..., :1], pairs[..., ::-1], pairs)
    default = pc.PRORanker(n_labels=12, random_state=0).fit(X[:600], pairs)
    simple = pc.PRORanker("logistic", n_labels=12, random_state=0).fit(X[:600], pairs)
    ours, theirs = (pc.metrics.ranking_loss(Y, m.decision_function(X)) for m in (default, simple))
    assert ours < theirs + 0.02


def test_repeating_the_rows_does_not_teach_it_to_memorise(world):
    noise = np.random.default_rng(0).normal(size=(2600, 60))
    X, new = np.c_[world.X, noise[:600]][:200], np.c_[world.new, noise[600:]]
    losses = []
    for copies in (1, 5):
        model = pc.PURanker(random_state=0)
        model.fit(np.tile(X, (copies, 1)), np.tile(world.tags[:200], (copies, 1)))
        losses.append(pc.metrics.ranking_loss(world.truth, model.decision_function(new)))
    assert losses[1] < losses[0] + 0.02


def test_truly_empty_items_are_not_blamed_on_the_taggers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 8))
    Y = (X @ rng.normal(size=(8, 10)) + rng.normal(size=(1500, 10)) > 1) & (X[:, :1] > 0.3)
    guessed, told = (pc.PURanker(propensity=c, random_state=0).fit(X, Y) for c in (None, 1))
    np.testing.assert_allclose(told.prior_, Y.mean(0), rtol=0.25)
    f1 = [f1_score(Y, model.predict(X), average="micro") for model in (guessed, told)]
    assert f1[0] > f1[1] - 0.02


@pytest.mark.parametrize("method", ["auto", "baseline"])
def test_a_prior_below_the_tag_rate_is_warned_of(world, method):
    prior = world.Y.mean(0) * [1, 0.2, 1, 1, 1]
    with pytest.warns(UserWarning, match=r"prior is .* for '1'.*1 label"):
        pc.PURanker(method, prior=prior, l2=1, kernel="linear").fit(world.X, world.tags)


@pytest.mark.filterwarnings("error")
def test_ordinary_data_give_no_warning(world):
    tags = pc.Feedback.from_tags(world.tags)
    pairs = pc.Feedback.from_comparisons(world.pairs)
    checks = pc.Feedback.from_answers(np.where(np.arange(600)[:, None] < 30, world.Y, np.nan))
    for feedback in pairs, checks, tags + checks, tags + pairs:
        assert pc.LabelRanker(random_state=0).fit(world.X, feedback).score(world.X, tags) > 0.6


@pytest.mark.parametrize("kind", ["comparisons", "checks", "tags"])
@pytest.mark.parametrize("items", [20, 50, 400])
def test_the_interval_of_a_difference_in_risk_covers_it(world, kind, items):
    model = pc.LabelRanker(prior=world.truth.mean(0), kernel="linear", l2=1, random_state=0)
    ours = model.fit(world.X, pc.Feedback.from_tags(world.tags)).decision_function(world.new)
    rng, Y = np.random.default_rng(0), world.truth
    theirs = ours + 0.7 * rng.normal(size=ours.shape)

    def risk(f):
        return ((Y[:, :, None] > Y[:, None]) & (f[:, :, None] < f[:, None])).sum((1, 2)).mean()

    make = {
        "comparisons": lambda y: pc.Feedback.from_comparisons(
            pc.sample_comparisons(y, 2, random_state=rng)
        ),
        "checks": lambda y: pc.Feedback.from_answers(
            np.where(rng.random(y.shape) < 0.3, y, np.nan)
        ),
        "tags": lambda y: pc.Feedback.from_tags(pc.drop_labels(y, 0.5, random_state=rng)),
    }[kind]
    true, found = risk(ours) - risk(theirs), []
    for rows in rng.integers(2000, size=(100, items)):
        found.append(model.risk_difference(theirs[rows], world.new[rows], make(Y[rows])))
    estimate, low, high = np.transpose(found)
    assert ((low < true) & (true < high)).mean() >= 0.9  # 95%, less the luck of 100 draws.
    if items == 400:  # And it is not merely wide.
        assert (high - low).mean() / 2 < 3 * estimate.std()


@pytest.mark.parametrize(("kind", "released"), [("pro", 0.1259), ("pu", 0.2602)])
def test_the_default_is_no_worse_than_at_commit_613693c(kind, released):
    X, Y = make_multilabel_classification(
        2500, 30, n_classes=10, n_labels=2, allow_unlabeled=False, random_state=0
    )
    losses = []
    for seed in range(3):
        model = pc.PURanker(random_state=seed)
        weak = pc.drop_labels(Y[:500], 0.6, uneven=True, random_state=seed)
        if kind == "pro":
            model = pc.PRORanker(n_labels=10, random_state=seed)
            weak = pc.sample_comparisons(Y[:500], 8, random_state=seed)
        scores = model.fit(X[:500], weak).decision_function(X[500:])
        losses.append(pc.metrics.ranking_loss(Y[500:], scores))
    assert np.mean(losses) < released + 0.005  # Rounding can tip one choice of penalty.
