"""The choice of questions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import pro_companion as pc
from pro_companion.answers import questions


@given(st.integers(1, 12), st.integers(2, 5), st.integers(1, 70), st.integers(0, 999))
def test_open_cells_are_asked_once_and_evenly_over_the_labels(items, q, n, seed):
    rng = np.random.default_rng(seed)
    p = rng.choice([0, 1e-30, 0.3, 1], (items, q)).astype(np.float32)
    is_open = rng.random((items, q)) < rng.random(q)
    item, label = questions.choose(p, is_open, n, rng)
    assert len(set(zip(item, label, strict=True))) == len(item) == min(n, is_open.sum())
    assert is_open[item, label].all()
    counts = np.bincount(label, minlength=q)
    assert (counts >= np.minimum(is_open.sum(0), counts.max() - 1)).all()


def test_an_item_is_drawn_in_proportion_to_its_worth():
    p = np.array([0.5, 0.3, 0.9, 0.001])
    weights = (p * (1 - p)) ** 4
    expected = 0.8 * weights / weights.sum() + 0.2 / 4
    table = np.tile(p[:, None], 20_000)
    item, _ = questions.choose(table, table > 0, 20_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(item) / 20_000, expected, atol=0.01)


def test_chosen_questions_teach_more_about_rare_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8))
    Y = (X[:, :6] > 1.3).astype(np.int8)
    model = pc.LabelRanker(kernel="linear", random_state=0, device="cpu")
    order = rng.permutation(2000 * 6).reshape(2000, 6)
    losses = []
    for at_random, rounds in (70, 5), (400, 0):
        answers = np.where(order < at_random, Y[:2000], np.nan)
        for _ in range(rounds):
            said = pc.Feedback.from_answers(answers)
            asked = model.fit(X[:2000], said).next_questions(X[:2000], said, 66)
            cells = asked["item"], asked["label"].astype(int)
            answers[cells] = Y[cells]
        assert np.isfinite(answers).sum() == 400
        model.fit(X[:2000], pc.Feedback.from_answers(answers))
        losses.append(pc.metrics.ranking_loss(Y[2000:], model.decision_function(X[2000:])))
    assert losses[0] < losses[1] / 1.5
