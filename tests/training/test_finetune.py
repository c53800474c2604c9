import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import label_ranking_loss
from torch import nn

from pro_companion._support.files import cache_folder
from pro_companion.datasets.images import PhotoError
from pro_companion.encoders.backbones import IMAGENET, Backbone
from pro_companion.methods import METHODS, PRO_METHODS
from pro_companion.objective import Supervision
from pro_companion.pro.annotators import sample_comparisons
from pro_companion.training import finetune, pipeline
from pro_companion.training.finetune import FineTuner, Recipe, Training
from tests import layouts
from tests.emulation import emulated_gpu

RECIPE = Recipe(epochs=4, lr=0.05, batch_size=8)  # Three steps an epoch.
gpu = pytest.mark.gpu


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setattr(finetune, "CHECKPOINT_EVERY", 0)
    return layouts.pictures(layouts.folders(tmp_path, monkeypatch), 24)


def objective(photos, method="u-pro", seed=0):
    truth = torch.as_tensor(photos.Y).bool()
    pairs = torch.as_tensor(sample_comparisons(photos.Y, 3, random_state=seed))
    labels = pairs if method in PRO_METHODS else truth
    return METHODS[method](Supervision(labels, 3, truth.double().mean(0), truth))


def tuner(photos, seed=0, device="cpu", **options):
    return FineTuner(photos.paths, Backbone(layouts.tiny_network(seed), size=14), device, **options)


def fit(photos, recipe=RECIPE, **options):
    network = tuner(photos, **options).fit(objective(photos), 3, recipe)
    return network.scores(photos.paths)


def count_steps(monkeypatch, stop_after=None, stop=None):
    taken, step = [], Training.step

    def counted(*arguments):
        if len(taken) == stop_after:
            stop()
        taken.append(step(*arguments))

    monkeypatch.setattr(Training, "step", counted)
    return taken


def interrupt(photos):
    def stop():
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        count_steps(patch, 7, stop)
        fit(photos)
    (checkpoint,) = cache_folder().rglob("*.pt")
    return checkpoint


@pytest.mark.parametrize(
    ("name", "optimiser"),
    [("sgd", partial(torch.optim.SGD, momentum=0.9)), ("adam", torch.optim.Adam)],
)
def test_steps_are_those_of_a_plain_loop(photos, name, optimiser):
    ours, loss = tuner(photos), objective(photos)
    recipe = replace(RECIPE, l2=0.1, optimiser=name)
    run = Training(ours.network(3), loss.to("cpu"), recipe)
    head = nn.Linear(8, 3)
    head.load_state_dict(run.network.head.state_dict())
    plain = nn.Sequential(layouts.tiny_network(), nn.Flatten(), head)
    sgd = optimiser(plain.parameters(), lr=0.05, weight_decay=0.1)
    mean, std = (torch.tensor(IMAGENET[key])[:, None, None] for key in ("mean", "std"))
    for rows, pixels in ours.bank.epoch(8, np.random.default_rng(0)):
        torch.manual_seed(0)
        run.step(rows, pixels)
        torch.manual_seed(0)
        f = plain((pixels.permute(0, 3, 1, 2).contiguous() / 255 - mean) / std)
        terms = [
            weight * torch.sigmoid(f[i, loser] - f[i, winner])
            for i, row in enumerate(rows)
            for winner, loser, weight in zip(*(part[row] for part in loss.rows), strict=True)
        ]
        sgd.zero_grad()
        (sum(terms) / 8).backward()
        sgd.step()
    for found, expected in zip(run.network.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((method, {}) for method in ["u-pro", "b-pro", "u-ccmn", "method-3", "full-labels"]),
        pytest.param("sigmoid", {"device": "cuda"}, marks=gpu),
    ],
)
def test_it_learns_to_rank_new_pictures(photos, tmp_path, method, options):
    network = tuner(photos, **options).fit(objective(photos, method), 3, replace(RECIPE, epochs=15))
    new = layouts.pictures(tmp_path / "new", 30, seed=1)
    scores = network.scores(new.paths)
    assert scores.dtype == np.float32
    assert label_ranking_loss(new.Y, scores) < 0.05


def test_streaming_changes_nothing_and_the_seed_does(photos, device, monkeypatch):
    held = fit(photos, device=device)
    monkeypatch.setattr(pipeline, "_room", lambda device: 0)
    np.testing.assert_allclose(fit(photos, device=device), held, atol=0 if device == "cpu" else 0.1)
    assert not np.allclose(fit(photos, replace(RECIPE, seed=1), device=device), held, atol=0.1)


@pytest.mark.parametrize(
    ("card", "dtype"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16), ((9, 0), torch.bfloat16)]
)
def test_each_card_trains_in_its_own_half_precision_and_scores_in_full(photos, card, dtype):
    seen = []
    with emulated_gpu(card):
        ours = tuner(photos, device="cuda")
        first = next(ours.encoder.body.children())
        first.register_forward_hook(lambda module, inputs, output: seen.append(output.dtype))
        network = ours.fit(objective(photos), 3, replace(RECIPE, epochs=15))
        scores = network.scores(photos.paths)
    assert set(seen[1:-1]) == {dtype} and seen[-1] == torch.float32
    assert label_ranking_loss(photos.Y, scores) < 0.05


def test_on_a_t4_a_first_step_that_overflows_is_skipped_without_a_trace(photos):
    with emulated_gpu((7, 5)):
        ours = tuner(photos, device="cuda")
        run = Training(ours.network(3), lambda scores, rows: 1e6 * scores.square(), RECIPE)
        before = run.weights[0].clone()
        run.step(*next(ours.bank.epoch(8, np.random.default_rng(0))))
        assert torch.equal(run.weights[0], before) and run.scaler.get_scale() < 2**16
        assert not any(state["momentum_buffer"].any() for state in run.optimiser.state.values())


def test_on_a_t4_small_gradients_are_not_rounded_to_zero(photos):
    with emulated_gpu((7, 5)):
        ours = tuner(photos, device="cuda")
        run = Training(ours.network(3), lambda scores, rows: 1e-9 * scores.square(), RECIPE)
        run.step(*next(ours.bank.epoch(8, np.random.default_rng(0))))
        assert 0 < run.weights[0].grad.abs().max() < 1e-7 and "scaler" in run.saved


def test_runs_disturb_neither_each_other_nor_the_callers_generator(photos):
    shared, state = tuner(photos), torch.get_rng_state()
    first, second = (shared.fit(objective(photos), 3, RECIPE).scores(photos.paths) for _ in "12")
    np.testing.assert_array_equal(first, second)
    assert torch.equal(torch.get_rng_state(), state)


KILLED = """
import os, pathlib, signal, sys, pytest
from tests.training.test_finetune import count_steps, finetune, fit, layouts
finetune.CHECKPOINT_EVERY = 0
count_steps(pytest.MonkeyPatch(), 7, lambda: os.kill(os.getpid(), signal.SIGKILL))
fit(layouts.pictures(pathlib.Path(sys.argv[1]), 24))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_scores(photos, monkeypatch):
    uninterrupted = fit(photos)
    command = [sys.executable, "-c", KILLED, photos.paths[0].parent]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    taken = count_steps(monkeypatch)
    np.testing.assert_array_equal(fit(photos), uninterrupted)
    assert len(taken) == 6
    assert not list(cache_folder().rglob("*.pt"))


def test_a_checkpoint_serves_only_its_own_run(photos, monkeypatch):
    checkpoint = interrupt(photos)
    taken = count_steps(monkeypatch)
    fit(photos, replace(RECIPE, lr=0.04))
    fit(photos, replace(RECIPE, optimiser="adam"))
    fit(photos, seed=1)
    tuner(photos).fit(objective(photos, seed=1), 3, RECIPE)
    tuner(photos).fit(objective(photos, "u-pro-ramp"), 3, RECIPE)
    layouts.draw(photos.paths[:1], 3, seed=9)
    fit(photos)
    assert len(taken) == 6 * 12
    assert checkpoint.exists()


@pytest.mark.parametrize("kept", [0, 2000])
def test_a_damaged_checkpoint_is_reported_and_ignored(photos, kept):
    uninterrupted, checkpoint = fit(photos), interrupt(photos)
    checkpoint.write_bytes(checkpoint.read_bytes()[:kept])
    with pytest.warns(UserWarning, match="is damaged"):
        np.testing.assert_array_equal(fit(photos), uninterrupted)


def test_a_flipped_bit_in_a_checkpoints_weights_is_noticed(photos):
    uninterrupted = fit(photos)
    checkpoint = interrupt(photos)
    content = checkpoint.read_bytes()
    head = torch.load(checkpoint)["network"]["head.weight"].numpy().tobytes()
    checkpoint.write_bytes(layouts.flipped(content, content.index(head) + 2))
    with pytest.warns(UserWarning, match="is damaged"):
        np.testing.assert_array_equal(fit(photos), uninterrupted)


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_callers_cudnn_flags_hold_during_training(photos, monkeypatch, deterministic):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(cudnn, "enabled", False)
    monkeypatch.setattr(cudnn, "deterministic", deterministic)
    seen = set()
    monkeypatch.setattr(
        Training, "step", lambda *_: seen.add((cudnn.enabled, cudnn.deterministic, cudnn.benchmark))
    )
    fit(photos)
    assert seen == {(False, deterministic, not deterministic)}
    assert not cudnn.benchmark


def test_a_corrupt_photograph_is_named_before_training(photos):
    photos.paths[20].write_text("<html>Not found</html>")
    with pytest.raises(PhotoError, match=r"20\.png is unreadable"):
        tuner(photos)


def test_bad_settings_get_clear_errors(photos):
    with pytest.raises(ValueError, match="lr is too large"):
        fit(photos, replace(RECIPE, lr=1e30))
    with pytest.raises(ValueError, match="5 photographs, but labels for 24"):
        tuner(photos.take(range(5))).fit(objective(photos), 3, RECIPE)
    with pytest.raises(ValueError, match="at least one image file"):
        FineTuner([], layouts.tiny_network())
    with pytest.raises(ValueError, match="epochs"):
        Recipe(epochs=0)
    with pytest.raises(ValueError, match="'sgd' or 'adam', not 'lion'"):
        Recipe(optimiser="lion")
