import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

import pro_companion as pc


@pytest.fixture(scope="module")
def feedback(world):
    said = np.where(np.random.default_rng(0).random(world.Y.shape) < 0.1, world.Y, np.nan)
    return (
        pc.Feedback.from_comparisons(world.pairs[:, :2])
        + pc.Feedback.from_tags(world.tags)
        + pc.Feedback.from_answers(said)
    )


def test_complete_tags_give_the_usual_cross_entropy(world):
    scores, Y = torch.randn(600, 5, generator=torch.manual_seed(0)), torch.tensor(world.Y).float()
    found = pc.FeedbackLoss(pc.Feedback.from_tags(Y), prior=Y.mean(0))(scores)
    assert found.item() == pytest.approx(
        5 * binary_cross_entropy_with_logits(scores, Y).item(), 1e-3
    )


def test_a_batch_is_the_mean_of_its_rows(feedback):
    loss, rows = pc.FeedbackLoss(feedback), torch.tensor([5, 3, 3, 599])
    scores = torch.randn(4, 5, generator=torch.manual_seed(0))
    each = [loss(scores[[i]], rows[[i]]).item() for i in range(4)]
    assert loss(scores, rows).item() == pytest.approx(np.mean(each), 1e-5)
    with pytest.raises(ValueError, match=r"\(4, 5\), not \(3, 5\)"):
        loss(scores[:3], rows)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("size", [1, 20, 1e4, torch.inf])
def test_it_is_sound_in_half_precision_and_at_extreme_scores(feedback, dtype, size):
    scores = (size * torch.randn(600, 5, generator=torch.manual_seed(0))).to(dtype)
    loss = pc.FeedbackLoss(feedback)
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(scores.requires_grad_())
    value.backward()
    assert value.item() == pytest.approx(loss(scores.double()).item(), 0.01)
    assert scores.grad.isfinite().all()


def test_with_a_rankers_habits_the_gradient_is_its_prior_minus_its_posterior(world, feedback):
    ranker = pc.LabelRanker(kernel="linear", l2=1, random_state=0).fit(world.X, feedback)
    scores = torch.tensor(ranker.decision_function(world.X), requires_grad=True)
    pc.FeedbackLoss(feedback, ranker)(scores).backward()
    expected = ranker.predict_proba(world.X) - ranker.posterior(world.X, feedback)
    np.testing.assert_allclose(600 * scores.grad, expected, atol=0.005)


def test_a_network_learns_the_probabilities(world, feedback):
    torch.manual_seed(0)
    network, loss = torch.nn.Linear(4, 5), pc.FeedbackLoss(feedback)
    optimiser = torch.optim.Adam(network.parameters(), 0.1)
    for _ in range(200):
        rows = torch.randint(600, (128,))
        optimiser.zero_grad()
        loss(network(torch.tensor(world.X).float()[rows]), rows).backward()
        optimiser.step()
    p = network(torch.tensor(world.new).float()).sigmoid().detach().numpy()
    assert np.abs(p - world.P).mean() < 0.07


def test_items_that_have_names_need_their_order():
    table = pd.DataFrame({"item": list("ba"), "label": list("xy"), "answer": ["yes", "no"]})
    with pytest.raises(ValueError, match="items="):
        pc.FeedbackLoss(pc.read_feedback(table))
    scores = torch.zeros(3, 2, requires_grad=True)
    pc.FeedbackLoss(pc.read_feedback(table), items=list("abc"))(scores).backward()
    assert scores.grad.sign().tolist() == [[0, 1], [-1, 0], [0, 0]]


def test_a_stated_propensity_gives_the_likelihood_of_positive_and_unlabeled_data(world):
    scores = torch.randn(600, 5, generator=torch.manual_seed(0))
    chance = 0.6 * scores.sigmoid()
    expected = -torch.where(torch.tensor(world.tags) == 1, chance, 1 - chance).log().sum(1).mean()
    found = pc.FeedbackLoss(pc.Feedback.from_tags(world.tags), propensity=0.6)(scores)
    assert found.item() == pytest.approx(expected.item(), 0.01)
