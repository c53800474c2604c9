import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss

from pro_companion import experiments, metrics
from pro_companion.experiments import budget

CPU = torch.device("cpu")
RNG = np.random.default_rng(0)
Y = (RNG.random((600, 5)) < 0.3).astype(int)
X = Y + 0.3 * RNG.normal(size=Y.shape)
PLACES = budget.training_places("simulated", Y)


def test_yes_no_questions_reveal_k_true_labels():
    Y = np.random.default_rng(0).random((50, 6)) < 0.4
    feedback = budget.yes_no(budget.training_places("yeast", Y), 2, np.random.default_rng(0))
    assert (np.bincount(feedback.item) == 2).all()
    assert ((feedback.to_frame()["answer"] == "yes") == Y[feedback.item, feedback.label]).all()


def test_single_tags_cost_their_log_loss():
    scores = torch.tensor(X)
    row, label = Y.nonzero()
    expected = log_loss(label, scores.softmax(1).numpy()[row], normalize=False)
    found = budget.naming_loss(scores, torch.tensor(Y), surrogate="log")
    assert found.sum().item() == pytest.approx(expected)


@pytest.mark.parametrize("question", ["pair", "yes-no", "tag"])
def test_every_kind_of_question_teaches(question):
    scorer = budget.learn(question, X[:450], PLACES[:450], 3, 0, CPU)
    assert metrics.ranking_loss(Y[450:], scorer(X[450:])) < 0.1


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ({"question": "essay"}, "question must be"),
        ({"question": "yes-no", "K": 11}, "from 1 to 10"),
        ({"question": "pair", "K": 46}, "to 45"),
        ({"examples": 10**6}, "examples, on digits"),
    ],
)
def test_impossible_budgets_are_refused(only, message):
    with pytest.raises(ValueError, match=message):
        experiments.run("budget", results=None, **{"dataset": "digits", "examples": 90} | only)
