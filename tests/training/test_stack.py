from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import torch

import pro_companion as pc
from pro_companion._support.devices import pick_device
from pro_companion.encoders.features import Features
from pro_companion.methods import METHODS, PRO_METHODS, build
from pro_companion.objective import Supervision
from pro_companion.training import panels, stack
from pro_companion.training.replay import Replay
from pro_companion.training.stack import Run, Schedule, initial_weight, train_stack
from tests.emulation import paused

N, D, Q = 70, 9, 5
rng = np.random.default_rng(0)
X = rng.normal(size=(N, D)) * (rng.random((N, D)) < 0.5)
X[3] = 0
Y = torch.from_numpy(X[:, :Q] + rng.normal(size=(N, Q)) > 0.5)
gpu = pytest.mark.gpu


def run(method, seed, l2=0.01, scale=1.0):
    if method in PRO_METHODS:
        labels = torch.from_numpy(pc.sample_comparisons(Y, 2 + seed % 5, random_state=seed))
    else:
        labels = torch.from_numpy(pc.drop_labels(Y, 0.1 * (seed % 7), random_state=seed)).bool()
    return Run(build(method, Supervision(labels, Q, Y.double().mean(0), Y)), l2, seed, scale)


def every_method(l2=None):
    twice = enumerate([*METHODS, *METHODS])
    return [run(m, i, l2 or 0.01 * (i % 3), 1 + i % 2) for i, m in twice]


@paused()
def plain_loop(one, schedule):
    model = torch.nn.Linear(D, Q).double()
    model.weight.data.copy_(initial_weight(D, Q, one.seed).T)
    model.bias.data.zero_()
    adam = schedule.optimiser == "adam"
    optimiser = (torch.optim.Adam if adam else torch.optim.SGD)(model.parameters(), schedule.lr)
    decay = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda t: 1 if adam else (t + 1) ** -0.5)
    for index in schedule.batches(N, "cpu"):
        optimiser.zero_grad()
        loss = one.scale * one.objective(model(torch.from_numpy(X)[index]), index).mean()
        (loss + one.l2 / 2 * model.weight.square().sum()).backward()
        optimiser.step()
        decay.step()
    return model.weight.T.detach(), model.bias.detach()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("optimiser", "l2"), [("adam", None), ("adam", 0.1), ("sgd", None), ("sgd", 0.1)]
)
def test_a_stacked_run_equals_the_plain_loop(device, layout, optimiser, l2, monkeypatch):
    monkeypatch.setattr(stack, "CPU_TERMS", 300)
    schedule, runs = Schedule(6, optimiser, 0.02, batch_size=32), every_method(l2)
    models = train_stack(Features(layout(X), device), runs, Q, schedule)
    for one, model in zip(runs, models, strict=True):
        for ours, plain in zip(model, plain_loop(one, schedule), strict=True):
            torch.testing.assert_close(ours.cpu(), plain, atol=1e-6, rtol=0)


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
def test_a_run_ignores_its_neighbours_even_if_they_diverge(optimiser):
    features, schedule = Features(X, "cpu"), Schedule(3, optimiser, 0.05, batch_size=32)
    ours = [run("sigmoid", 1), run("method-3", 2)]
    wild = [run("sigmoid", 4, scale=float("inf")), run("method-3", 6, scale=float("inf"))]
    together = train_stack(features, wild + ours + every_method(), Q, schedule)
    assert not any(model.weight.isfinite().all() for model in together[:2])
    for one, model in zip(ours, together[2:4], strict=True):
        (alone,) = train_stack(features, [one], Q, schedule)
        torch.testing.assert_close(model.weight, alone.weight, atol=1e-9, rtol=0)


def test_a_stack_that_does_not_fit_is_split(monkeypatch):
    features, runs, schedule = Features(X, "cpu"), every_method(), Schedule(2, "sgd", 0.1)
    whole = train_stack(features, runs, Q, schedule)
    monkeypatch.setattr(stack, "CPU_STACK_BYTES", 400_000)
    assert 1 < stack._runs_that_fit(features, runs, Q, N) < len(runs)
    torch.testing.assert_close(train_stack(features, runs, Q, schedule), whole)


def test_a_step_never_reads_a_value_on_the_host():
    """That is what a CUDA graph needs. Meta tensors have no values, so any such read raises."""
    runs = every_method()
    trainer = stack.Stack(Features(X, "meta"), runs, Q, Schedule(1, "sgd"))
    trainer.step(torch.arange(32, device="meta"))
    assert [model.weight.shape for model in trainer.models()] == [(D, Q)] * len(runs)


def test_sparse_scores_equal_dense_scores():
    weight, bias = torch.randn(D, Q).double(), torch.randn(Q).double()
    scores = Features(scipy.sparse.coo_array(X), "cpu").scores(weight, bias)
    np.testing.assert_allclose(scores, X @ weight.numpy() + bias.numpy(), atol=1e-12)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="X has 10 rows but the labels have 70"):
        train_stack(Features(X[:10], "cpu"), [run("sigmoid", 0)], Q, Schedule(1))
    with pytest.raises(ValueError, match="epochs"):
        Schedule(0)
    for device in ("gpu", "cuda:99"):
        with pytest.raises(ValueError, match=device):
            pick_device(device)


def test_averaging_gives_the_mean_over_the_second_half_of_the_steps():
    features, runs = Features(X, "cpu"), [run("sigmoid", 1)]

    def weight(epochs, **more):  # An epoch is one step here.
        return train_stack(features, runs, Q, Schedule(epochs, lr=0.1, **more))[0].weight

    torch.testing.assert_close(weight(4, average=True), (weight(3) + weight(4)) / 2)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_runs_may_share_labels(device, layout, monkeypatch):
    monkeypatch.setattr(panels, "SPARSE_COLUMNS", 7)  # So a run is cut between two panels.
    monkeypatch.setattr(panels, "DENSE_COLUMNS", 7)
    monkeypatch.setattr(panels, "DENSE_WEIGHTS", 0)
    schedule = Schedule(3, "sgd", 0.1, batch_size=32)
    firsts = [run(method, seed) for seed in (0, 1) for method in ("u-pro", "u-ccmn", "method-3")]
    runs = [one for first in firsts for one in (first, replace(first, scale=3, l2=0.1))]
    expected = [plain_loop(one, schedule) for one in runs]
    models = train_stack(Features(layout(X), device), runs, Q, schedule)
    for model, plain in zip(models, expected, strict=True):
        torch.testing.assert_close(tuple(model), plain, atol=1e-6, rtol=0, check_device=False)


@gpu
@pytest.mark.parametrize(("widest", "graph"), [(4, True), (1000, False)])
def test_one_example_with_many_tags_turns_the_graph_off(widest, graph):
    tags = torch.zeros(200, 4000, dtype=torch.bool)
    tags[:, :4] = True
    tags[7, :widest] = True
    runs = [Run(build("baseline", Supervision(tags, 4000)))]
    trainer = stack.Stack(Features(np.ones((200, 2), "f"), "cuda"), runs, 4000, Schedule(1))
    assert isinstance(trainer.stepper(), Replay) == graph
