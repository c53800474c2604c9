import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import torch
from sklearn.metrics import f1_score

from pro_companion import LabelRanker, experiments, metrics
from pro_companion.datasets.base import Dataset
from pro_companion.experiments import ladder, raters
from pro_companion.experiments.data import brighter, captions, catalogue, docred
from pro_companion.feedback import Kind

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
    texts = [Dataset(scipy.sparse.csr_array(part.X), part.Y, list("abcd")) for part in parts]
    texts[0] = Dataset(texts[0].X, tags[:, 0].astype(np.int8), list("abcd"))
    splits = {"coco-captions": parts[::2], "docred": texts[::2]}
    monkeypatch.setattr(catalogue, "split", lambda name, device: splits[name])
    monkeypatch.setattr(captions, "tags", lambda: tags)
    monkeypatch.setattr(docred, "features", lambda: texts)
    return tags


def run(name, **only):
    return experiments.run(name, results=None, device="cpu", **only)


@pytest.mark.parametrize("name", ladder.SETS)
def test_checks_are_new_true_and_only_where_the_truth_is_known(tags, name):
    task = ladder.make_task(name, 0, CPU)
    model = LabelRanker(kernel="linear", random_state=0).fit(task.X, task.feedback)
    feedback = task.with_checks(model, 50).with_checks(model, 30).feedback
    checks = feedback.only(feedback.kind != Kind.TAG)
    assert len(set(zip(checks.item, checks.label, strict=True))) == 80
    assert checks.item.min() >= (400 if name == "docred" else 0)
    assert ((checks.kind == Kind.YES) == task.truth[checks.item % 400, checks.label]).all()
    assert len(feedback.skipped) == (400 if name == "docred" else 0)


def test_a_fallible_checker_misses_labels_and_invents_none(tags):
    task = ladder.make_task("docred", 0, CPU)
    model = LabelRanker(kernel="linear", random_state=0).fit(task.X, task.feedback)
    feedback = task.with_checks(model, 1000, misses=0.3).feedback
    checks = feedback.only(feedback.kind != Kind.TAG)
    relevant = task.truth[checks.item % 400, checks.label] == 1
    yes = checks.kind == Kind.YES
    assert yes[relevant].mean() == pytest.approx(0.7, abs=0.07) and not yes[~relevant].any()


def test_a_common_propensity_changes_no_order_and_one_for_each_label_does(tags):
    rows = run("real-ladder", dataset="coco-captions", misses=0, seed=0)
    rows = rows.set_index(["method", "rung"])
    for method in "auto", "scikit-learn", "baseline":
        common = rows.loc[method, "common"]
        assert common["ranking_loss"] == rows.loc[method, "none"]["ranking_loss"]
        assert common["ranking_loss_gain_error"] == 0
    for method in "auto", "scikit-learn":
        none, each = rows.loc[method, "none"], rows.loc[method, "each"]
        assert none["ranking_loss"] - each["ranking_loss"] > 2 * each["ranking_loss_gain_error"]


def test_resampling_gives_the_measure_and_its_standard_error():
    rng = np.random.default_rng(0)
    Y = (rng.random((400, 5)) < 0.3).astype(int)
    scores = Y + rng.normal(size=Y.shape)
    found = ladder.resampled(Y, scores, {"f1": scores > 1})
    assert found["ranking_loss"][0] == pytest.approx(metrics.ranking_loss(Y, scores))
    assert found["f1"][0] == pytest.approx(f1_score(Y, scores > 1, average="micro"))
    error = scipy.stats.sem(metrics.per_example(Y, scores).ranking_loss.numpy(), nan_policy="omit")
    assert found["ranking_loss"][1:].std() == pytest.approx(error, rel=0.1)


def test_censored_tags_depart_by_label_and_not_by_crowding(tags):
    labels = run("real-labels", dataset="coco-captions", label=range(4))
    np.testing.assert_allclose(labels["propensity"], C, atol=0.06)
    assert (labels["false_share"] == 0).all()
    crowding = run("real-crowding", dataset="coco-captions", labels=[1, 2, 3])
    np.testing.assert_allclose(crowding["observed"], crowding["censored"], atol=0.04)


def test_a_rater_is_judged_by_the_others(monkeypatch):
    said = np.array([[1, 0, 0], [0, 2, NAN], [3, 1, 0], [0, 0, 0], [NAN, 1, 1], [0, 0, NAN]])
    monkeypatch.setattr(brighter, "intensities", lambda _: (said[..., None], ["rater1", "b", "c"]))
    row = run("real-people", rater="rater1", emotion="anger").iloc[0]
    found = row[["texts", "marked", "sensitivity", "false_alarms"]].tolist()
    assert found == pytest.approx([5, 2 / 5, 1 / 2, 1 / 3], 1e-5)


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
    checks = raters.as_checks(said, np.array([list("abc"), list("def")])).to_frame()
    assert (checks["answer"] + checks["annotator"]).tolist() == ["nod", "yese", "yesf"]
    assert raters.majority_vote(np.array([[[0, 1, 0], [0, 0, NAN]]])).tolist() == [[0, 1, 0]]


def test_dawid_skene_outvotes_two_random_clickers():
    pytest.importorskip("crowdkit")
    rng = np.random.default_rng(0)
    Y = rng.random((500, 1, 2)) < 0.4
    errors = np.array([0.05, 0.05, 0.05, 0.5, 0.5])[:, None]
    said = (Y ^ (rng.random((500, 5, 2)) < errors)) * 1.0
    wrong = {name: (vote(said) != Y[:, 0]).mean() for name, vote in raters.VOTES.items()}
    assert wrong["dawid-skene"] < wrong["majority-vote"] / 2
