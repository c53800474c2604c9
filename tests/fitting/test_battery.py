"""A quick sample of the battery, and the faults of ordinary data one by one."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import pro_companion as pc
from pro_companion.encoders import maps
from pro_companion.experiments import battery, tasks
from pro_companion.fitting.copies import originals

CPU = torch.device("cpu")
SEEDS = st.integers(10_000, 10**6)  # The recorded run has the lower ones.


def luck(task):
    """What a few wrong guesses at each label's frequency cost, in nats a cell."""
    return 2 * task.Y.shape[1] / len(task.feedback.item)


@settings(max_examples=30)
@given(SEEDS)
def test_no_task_is_much_worse_than_its_judges(seed):
    task = tasks.draw(seed, most=400)
    row = battery.judge(task, CPU, disturb=False)
    best = min(row["frequency_log_loss"], row.get("logistic_log_loss", np.inf))
    assert row["auto_log_loss"] < 1.15 * best + luck(task), row


@settings(max_examples=8)
@given(SEEDS)
def test_repeated_answers_and_empty_columns_change_nothing(seed):
    row = battery.judge(tasks.draw(seed, most=200), CPU)
    for change in "repeated", "padded":
        assert row[f"{change}_log_loss"] == pytest.approx(row["auto_log_loss"], rel=0.03)


def classes(n, rng):
    Y = np.eye(3, dtype=int)[rng.integers(3, size=n)]
    return np.c_[Y + 0.6 * rng.normal(size=Y.shape), rng.normal(size=(n, 40))], Y


def fitted(X, feedback, **parameters):
    return pc.LabelRanker(random_state=0, **parameters).fit(X, feedback)


def test_one_label_an_item_with_every_answer_given():
    rng = np.random.default_rng(0)
    (X, Y), (new, truth) = classes(400, rng), classes(2000, rng)
    task = tasks.Task(X, pc.Feedback.from_answers(Y), Y, new, truth, {"answers": "complete"})
    row = battery.judge(task, CPU, disturb=False)
    assert row["auto_log_loss"] < 1.05 * row["logistic_log_loss"]
    assert fitted(X, task.feedback).predict(new).sum(1).mean() == pytest.approx(1.1, abs=0.2)


@pytest.mark.parametrize("jitter", [0, 1e-6, 1e-2])
def test_near_copies_are_not_memorised(jitter):
    rng = np.random.default_rng(0)
    (X, Y), (new, truth) = classes(120, rng), classes(2000, rng)
    copies = np.tile(X, (5, 1)) + jitter * rng.normal(size=(600, 43))
    once, five = (
        battery.log_loss(truth, fitted(x, pc.Feedback.from_answers(y)).decision_function(new))
        for x, y in [(X, Y), (copies, np.tile(Y, (5, 1)))]
    )
    assert five == pytest.approx(once, rel=0.03)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_copies_are_found_but_members_of_a_few_categories_are_not_copies(container):
    def groups(X):
        return originals(container(X), maps.standardise(container(X)))

    rows = np.random.default_rng(0).normal(size=(101, 37))
    found = groups(np.tile(rows, (3, 1))).reshape(3, -1)
    assert (found == found[0]).all() and len(set(found[0])) == 101
    assert groups(np.eye(10)[np.arange(300) % 10]).tolist() == list(range(300))


def test_someone_who_tosses_a_coin_is_found_out():
    rng = np.random.default_rng(0)
    X, Y = classes(600, rng)
    tosses = np.where(np.arange(600)[:, None] < 100, rng.integers(2, size=Y.shape), np.nan)
    feedback = pc.Feedback.from_answers(Y, "careful") + pc.Feedback.from_answers(tosses, "coin")
    coin = fitted(X, feedback).annotators_.loc["coin"]
    assert abs(coin["reliability"]) < 0.25 and coin["sensitivity"] < 0.7


def test_yeses_with_never_a_no_are_tags():
    rng = np.random.default_rng(0)
    X, Y = classes(400, rng)
    tags = Y * (rng.random(Y.shape) < 0.5)
    yeses = fitted(X, pc.Feedback.from_answers(np.where(tags, 1, np.nan)))
    np.testing.assert_allclose(
        yeses.predict_proba(X), fitted(X, pc.Feedback.from_tags(tags)).predict_proba(X), atol=0.01
    )


def test_a_kernel_model_does_not_grow_with_its_rows():
    sizes = []
    for n in 100, 1000:
        X, Y = classes(n, np.random.default_rng(0))
        stored = pickle.dumps(fitted(X, pc.Feedback.from_answers(Y), kernel="gaussian"))
        assert not any(X[0].astype(kind).tobytes() in stored for kind in ("f4", "f8"))
        sizes.append(len(stored))
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)
