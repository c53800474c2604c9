import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.metrics
import torch
from hypothesis import given
from hypothesis import strategies as st

from pro_companion import metrics

RANKED = metrics.ranking_loss, metrics.coverage, metrics.average_precision
seeds = st.integers(0, 10_000)


def example(seed, levels):
    rng = np.random.default_rng(seed)
    Y = (rng.random((12, 6)) < rng.random((12, 1))).astype(int)
    Y[:3] = [[0] * 6, [1] * 6, [1, 0] * 3]
    return Y, rng.integers(levels, size=Y.shape) / 1.0


@given(seeds)
def test_metrics_equal_their_definitions_with_ties(seed):
    Y, scores = example(seed, levels=4)
    wrong, worst, precision = [], [], []
    for y, f in zip(Y, scores, strict=True):
        good, bad = f[y == 1], f[y == 0]
        if len(good) and len(bad):
            wrong.append(np.mean([(a < b) + (a == b) / 2 for a in good for b in bad]))
        if len(good):
            worst.append(max((f >= a).sum() for a in good) - 1)
            precision.append(np.mean([(good >= a).sum() / (f >= a).sum() for a in good]))
    expected = [np.mean(wrong), np.mean(worst), np.mean(precision)]
    assert [metric(Y, scores) for metric in RANKED] == pytest.approx(expected)


@given(seeds)
def test_metrics_agree_with_scikit_learn_where_conventions_do(seed):
    Y, scores = example(seed, levels=10**9)
    both = (Y.sum(1) > 0) & (Y.sum(1) < 6)
    expected = [
        sklearn.metrics.label_ranking_loss(Y[both], scores[both]),
        sklearn.metrics.coverage_error(Y[both], scores[both]) - 1,
        sklearn.metrics.label_ranking_average_precision_score(Y[both], scores[both]),
    ]
    assert [metric(Y[both], scores[both]) for metric in RANKED] == pytest.approx(expected)
    guess = scores > 5e8
    assert metrics.hamming_loss(Y, guess) == pytest.approx(sklearn.metrics.hamming_loss(Y, guess))


@given(seeds, st.permutations(range(6)))
def test_column_order_never_matters(seed, order):
    Y, scores = example(seed, levels=2)
    scores = torch.from_numpy(scores)
    shuffled = metrics.evaluate(Y[:, order], scores[:, order], top_k=2)
    assert shuffled == pytest.approx(metrics.evaluate(Y, scores, top_k=2))


def test_chunks_do_not_change_the_result(monkeypatch):
    Y, scores = example(0, levels=4)
    whole = [metric(Y, scores) for metric in RANKED]
    monkeypatch.setattr(metrics, "_CHUNK", 13)
    assert [metric(Y, scores) for metric in RANKED] == pytest.approx(whole)


def test_worked_examples():
    Y, scores = [[0, 1, 0], [1, 0, 0]], [[0.6, 0.7, 0.9], [0.1, 0.8, 0.3]]
    assert [metric(Y, scores) for metric in RANKED] == pytest.approx([0.75, 1.5, 5 / 12])
    assert [metric(Y, np.ones((2, 3))) for metric in RANKED] == pytest.approx([0.5, 2, 1 / 3])
    assert metrics.ranking_loss([[0, 1, 0]], [[40, 55, 38]]) == 0
    assert metrics.ranking_loss([[0, 1, 0]], [[-np.inf, 1 + 1e-12, 1]]) == 0


def test_top_labels_leaves_out_a_tie_across_the_cut():
    scores = torch.tensor([[3.0, 1, 2, 0], [3, 1, 1, 0]])
    assert metrics.top_labels(scores, 2).int().tolist() == [[1, 0, 1, 0], [1, 0, 0, 0]]
    assert metrics.top_labels(scores, 4).all()


@pytest.mark.parametrize(
    "code",
    [
        lambda Y: 2 * Y - 1,
        lambda Y: Y == 1,
        lambda Y: Y / 1.0,
        pd.DataFrame,
        scipy.sparse.csr_array,
        torch.tensor,
    ],
)
def test_any_usual_coding_of_labels(code):
    Y, scores = example(1, levels=9)
    assert metrics.ranking_loss(code(Y), scores) == metrics.ranking_loss(Y, scores)


@pytest.mark.parametrize(
    ("Y", "scores", "message"),
    [
        ([[1, 2]], [[0, 1]], "holds 1, 2"),
        ([[-1, 0, 1]], [[0, 1, 2]], "holds -1, 0, 1"),
        ([[np.nan, 0]], [[0, 1]], "no row of Y has a relevant"),
        ([[1, 0]], [[0, np.nan]], r"scores\[0, 1\] is NaN"),
        ([[0, 0]], [[0, 1]], "no row of Y has a relevant"),
        ([[1, 0]], [[0, 1, 2]], r"shape \(1, 2\) but scores has \(1, 3\)"),
        ([1, 0], [0, 1], "shape"),
        ([["sky", "sun"]], [[0, 1]], "Y must be a rectangular array of numbers"),
    ],
)
@pytest.mark.parametrize("metric", RANKED)
def test_bad_input_is_named(metric, Y, scores, message):
    with pytest.raises(ValueError, match=message):
        metric(Y, scores)


@given(seeds)
def test_unknown_labels_are_taken_out_of_their_example(seed):
    Y, scores = example(seed, levels=4)
    partial = np.where(np.random.default_rng(seed + 1).random(Y.shape) < 0.4, np.nan, Y)
    partial[2] = Y[2]
    partial[3] = np.nan
    wrong, worst, precision = [], [], []
    for y, f in zip(partial, scores, strict=True):
        good = f[y == 1]
        bad = f[y == 0]
        known = np.concatenate([good, bad])
        if len(good) and len(bad):
            wrong.append(np.mean([(a < b) + (a == b) / 2 for a in good for b in bad]))
        if len(good):
            worst.append(max((known >= a).sum() for a in good) - 1)
            precision.append(np.mean([(good >= a).sum() / (known >= a).sum() for a in good]))
    expected = [np.mean(wrong), np.mean(worst), np.mean(precision)]
    guess = scores > 1
    errors = [y != g for y, g in zip(partial.flat, guess.flat, strict=True) if y in (0, 1)]
    nullable = pd.DataFrame(partial).astype("Int8")
    masked = np.ma.masked_array(Y, np.isnan(partial))
    for truth in (partial, 2 * partial - 1, nullable, nullable.astype("boolean"), masked):
        assert [metric(truth, scores) for metric in RANKED] == pytest.approx(expected)
        assert metrics.hamming_loss(truth, guess) == pytest.approx(np.mean(errors))


def test_a_truth_with_nothing_known_is_refused():
    with pytest.raises(ValueError, match="no label of Y is known"):
        metrics.hamming_loss([[np.nan, np.nan]], [[0, 1]])


@given(st.permutations(range(12)), st.permutations(range(6)))
def test_frames_are_matched_by_name(rows, columns):
    Y, scores = example(0, levels=9)
    names = {"index": list("abcdefghijkl"), "columns": list("uvwxyz")}
    truth = pd.DataFrame(Y, **names)
    shuffled = pd.DataFrame(scores, **names).iloc[rows, columns]
    for metric in RANKED:
        assert metric(truth, shuffled) == pytest.approx(metric(Y, scores))
    assert metrics.hamming_loss(truth, shuffled > 4) == metrics.hamming_loss(Y, scores > 4)


@pytest.mark.filterwarnings("error")
def test_frames_whose_names_say_nothing_are_matched_by_position():
    Y, scores = example(0, levels=9)
    truth = pd.DataFrame(Y, index=range(30, 6, -2), columns=list("uvwxyz"))
    assert metrics.ranking_loss(truth, pd.DataFrame(scores)) == metrics.ranking_loss(Y, scores)


def test_names_that_do_not_match_are_refused():
    truth = pd.DataFrame([[1, 0], [0, 1]], columns=["sky", "sun"])
    for Y, scores, message in [
        (truth, truth.set_axis(["fog", "sky"], axis=1), "'sun' is not among"),
        (truth, truth.iloc[::-1], "in another order"),
        (truth.set_axis(["a", "b"]), truth.set_axis(["a", "c"]), "'b' is not among"),
    ]:
        with pytest.raises(ValueError, match=message):
            metrics.ranking_loss(Y, scores)
