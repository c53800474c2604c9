import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import torch

from pro_companion import LabelRanker, experiments
from pro_companion.datasets.base import Dataset
from pro_companion.experiments import ladder, raters
from pro_companion.experiments.data import captions, catalogue, texts
from pro_companion.feedback import Feedback, Kind

CPU = torch.device("cpu")
C = np.array([0.1, 0.9, 0.5, 0.9])
NAN = np.nan


@pytest.fixture
def tags(monkeypatch):
    """Two simulated writers censor four labels. The same items stand in for every set."""
    rng = np.random.default_rng(0)
    parts = []
    for _ in range(3):
        Y = (rng.random((400, 4)) < 0.4).astype(np.int8)
        parts.append(Dataset(Y + rng.normal(0, 0.3, Y.shape), Y, list("abcd")))
    tags = (parts[0].Y[:, None] == 1) & (rng.random((400, 2, 4)) < C)
    sparse = [Dataset(scipy.sparse.csr_array(part.X), part.Y, list("abcd")) for part in parts]
    sparse[0] = Dataset(sparse[0].X, tags[:, 0].astype(np.int8), list("abcd"))
    splits = {"coco-captions": parts[::2], "docred": sparse[::2]}
    monkeypatch.setattr(catalogue, "split", lambda name, device: splits[name])
    monkeypatch.setattr(captions, "tags", lambda: tags)
    monkeypatch.setattr(texts, "docred", lambda: sparse)
    return tags


def run(name, **only):
    return experiments.run(name, results=None, device="cpu", **only)


def test_checks_are_true_and_only_where_the_truth_is_known(tags):
    train, _ = catalogue.split("coco-captions", CPU)
    given = Feedback.from_tags(tags[:, 0])
    model = LabelRanker(kernel="linear", random_state=0).fit(train.X, given)
    checks = ladder.checks(model, train.X, given, train.Y[250:])
    assert len(checks.item) == ladder.CHECKS and checks.item.min() >= 250
    assert ((checks.kind == Kind.YES) == train.Y[checks.item, checks.label]).all()


@pytest.mark.parametrize("name", ladder.SETS)
def test_checks_mend_the_order_of_unevenly_censored_tags(tags, name):
    rows = run("real-ladder", dataset=name, rung=["none", "checked"], seed=0)
    loss = rows.pivot_table("ranking_loss", "method", "rung")
    assert len(loss) == 3 and (loss["checked"] < loss["none"]).all()


def test_censored_tags_depart_by_label_and_not_by_crowding(tags):
    labels = run("real-labels", dataset="coco-captions", label=range(4))
    np.testing.assert_allclose(labels["propensity"], C, atol=0.06)
    assert (labels["false_share"] == 0).all()
    crowding = run("real-crowding", dataset="coco-captions", labels=[1, 2, 3])
    np.testing.assert_allclose(crowding["observed"], crowding["censored"], atol=0.04)


def test_only_raters_who_saw_a_text_are_kept():
    rng = np.random.default_rng(0)
    said = np.where(rng.random((200, 5, 1)) < 0.5, rng.integers(4, size=(200, 5, 3)), NAN)
    kept = raters.keep_raters(said, 2, rng)
    seen = ~np.isnan(kept)
    assert (seen.all(2).sum(1) == (~np.isnan(said)).all(2).sum(1).clip(max=2)).all()
    assert (kept[seen] == said[seen]).all() and seen.any(2).mean(0).min() > 0.25


def test_intensities_become_answers_under_their_raters_names():
    said = np.array([[[NAN, NAN, NAN], [0, 2, 2]]])
    pairs = raters.as_comparisons(said).to_frame().iloc[:, 1:].agg(" ".join, axis=1)
    assert pairs.tolist() == ["1 beats 0 1", "2 beats 0 1", "1 same 2 1"]
    checks = raters.as_checks(said, are_named=True).to_frame()
    assert (checks["answer"] + checks["annotator"]).tolist() == ["no1", "yes1", "yes1"]
    assert raters.majority_vote(np.array([[[0, 1, 0], [0, 0, NAN]]])).tolist() == [[0, 1, 0]]


def test_dawid_skene_outvotes_two_random_clickers():
    pytest.importorskip("crowdkit")
    rng = np.random.default_rng(0)
    Y = rng.random((500, 1, 2)) < 0.4
    errors = np.array([0.05, 0.05, 0.05, 0.5, 0.5])[:, None]
    said = (Y ^ (rng.random((500, 5, 2)) < errors)) * 1.0
    wrong = {name: (vote(said) != Y[:, 0]).mean() for name, vote in raters.VOTES.items()}
    assert wrong["dawid-skene"] < wrong["majority-vote"] / 2
