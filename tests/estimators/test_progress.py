"""The rule for stopping."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

import pro_companion as pc

RNG = np.random.default_rng(0)
Y = RNG.random((800, 4)) < 0.3
X = np.c_[Y + 0.4 * RNG.normal(size=Y.shape), RNG.normal(size=(800, 10))]


def answers(start, stop, Y=Y):
    rows = np.arange(len(Y))[:, None]
    return pc.Feedback.from_answers(np.where((start <= rows) & (rows < stop), Y, np.nan))


def fitted(feedback):
    return pc.LabelRanker(kernel="linear", random_state=0).fit(X, feedback)


def test_the_gain_is_that_of_the_later_half_of_each_labels_answers():
    model = fitted(answers(0, 20))
    p = model.predict_proba(X)
    now, then = (m.predict(X) for m in (model, fitted(answers(0, 10))))
    f1 = [2 * (p * given).sum() / (p.sum() + given.sum()) for given in (now, then)]
    found = model.progress(X, answers(0, 20))
    assert found.expected_f1 == pytest.approx(model.report(X)["f1"]["all"])
    assert found.gain == pytest.approx(f1[0] - f1[1], abs=1e-5)
    assert found.answers_a_label == 20 and not found.done


def test_it_is_done_when_answers_gain_little_however_they_came():
    whole = answers(0, 300)
    rounds = sum((answers(at, at + 20) for at in range(20, 300, 20)), answers(0, 20))
    model = fitted(whole)
    found = model.progress(X, whole)
    assert found.done and found.gain == pytest.approx(model.progress(X, rounds).gain, abs=1e-3)
    assert found.expected_f1 == pytest.approx(
        f1_score(Y, model.predict(X), average="micro"), abs=0.05
    )


def test_it_names_the_labels_with_no_yes_and_needs_no_answer():
    said = answers(0, 30, Y & [True, True, False, True])
    assert fitted(said).progress(X, said).no_yes == ["2"]
    texts = ["a dog", "a boat", "a dog in a boat"]
    start = pc.LabelRanker(encoder="words", label_names=["dog", "boat"]).fit(texts).progress(texts)
    assert start[1:] == (0, 0, ["dog", "boat"], False)


def test_a_face_takes_its_own_array():
    pairs = pc.sample_comparisons(Y, 3, random_state=0)
    assert pc.PRORanker(kernel="linear").fit(X, pairs).progress(X, pairs).answers_a_label == 600


def test_a_small_collection_is_done_when_nothing_is_left_to_ask():
    said = pc.Feedback.from_answers(Y[:20])
    assert pc.LabelRanker(kernel="linear").fit(X[:20], said).progress(X[:20], said).done
