"""From probabilities to labels."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_score, recall_score

import pro_companion as pc
from pro_companion.estimators import decisions

RULES = [{"aim": "micro-f1"}, {"aim": "macro-f1"}, {"recall": 0.9}, {"precision": 0.8}]


@pytest.fixture(scope="module")
def model(world):
    feedback = pc.Feedback.from_answers(world.Y, label_names=list("abcde"))
    return pc.LabelRanker(kernel="linear", random_state=0).fit(world.X, feedback)


@given(st.lists(st.sampled_from([1e-7, 0.01, 0.1, 0.2, 0.35, 0.6, 1]), min_size=1, max_size=8))
def test_no_set_of_labels_has_a_better_expected_f1(chances):
    p = np.array(chances)

    def f1(chosen):
        return 2 * p @ chosen / (sum(chosen) + p.sum())

    best = max(map(f1, itertools.product([0, 1], repeat=len(p))))
    assert f1(p >= decisions.f1_threshold(p)) == pytest.approx(best)
    by_column = decisions.f1_threshold(np.column_stack([p, np.ones(len(p))]), axis=0)
    assert by_column == pytest.approx([best / 2, 0.5])


def test_each_aim_is_met_on_new_items(model, world):
    def measured(score, average="micro", **rule):
        return score(world.truth, model.predict(world.new, **rule), average=average)

    assert measured(f1_score) == measured(f1_score, aim="micro-f1")
    assert measured(f1_score) > measured(f1_score, aim="hamming")
    assert measured(f1_score, "macro", aim="macro-f1") > measured(f1_score, "macro", aim="hamming")
    for wanted in 0.7, 0.9:
        assert measured(recall_score, recall=wanted) == pytest.approx(wanted, abs=0.03)
        assert measured(precision_score, precision=wanted) == pytest.approx(wanted, abs=0.03)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_a_rows_labels_depend_neither_on_its_batch_nor_on_saving(model, world, rule, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = pc.load_model(tmp_path / "model.npz")
    alone = [loaded.predict(row[None], **rule)[0] for row in world.X[:50]]
    np.testing.assert_array_equal(alone, model.predict(world.X, **rule)[:50])


@pytest.mark.parametrize("rule", [{}, {"aim": "f1"}, *RULES], ids=str)
def test_names_are_the_predicted_labels_best_first(model, world, rule):
    rows = zip(model.rank_labels(world.new), model.predict(world.new, **rule), strict=True)
    expected = [[name for name in ranked if flags["abcde".index(name)]] for ranked, flags in rows]
    assert model.predict_labels(world.new, **rule) == expected


def test_a_figure_out_of_reach_gets_a_warning(world):
    noise = np.random.default_rng(1).normal(size=world.X.shape)
    blind = pc.LabelRanker(kernel="linear").fit(noise, pc.Feedback.from_answers(world.Y))
    with pytest.warns(UserWarning, match="cannot expect a precision of 0.95"):
        assert not blind.predict(noise, precision=0.95).any()
    with pytest.warns(UserWarning, match="every label to every item"):
        assert blind.predict(noise, recall=1).all()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"aim": "micro"}, "'micro-f1' or 'macro-f1'"),
        ({"recall": 90}, "recall must be a share"),
        ({"precision": float("nan")}, "precision must be a share"),
        ({"precision": "high"}, "precision must be a share"),
        ({"recall": 0.9, "precision": 0.9}, "only one"),
        ({"aim": "macro-f1", "recall": 0.9}, "only one"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(model, world, rule, message):
    with pytest.raises(ValueError, match=message):
        model.predict(world.X, **rule)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_a_model_without_thresholds_says_why(world, rule, request):
    named = pc.PRORanker("b-pro", l2=1.0, max_iter=1).fit(world.X, world.pairs)
    with pytest.raises(ValueError, match="method='auto'"):
        named.predict(world.X, **rule)
    old = pc.load_model(request.path.parent / "version-1" / "pu-linear.npz")
    with pytest.raises(ValueError, match="saved without thresholds"):
        old.predict(pd.DataFrame(0, [0], old.feature_names_in_), **rule)
