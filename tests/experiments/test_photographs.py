from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import recall_score

from pro_companion import experiments
from pro_companion.__main__ import main
from pro_companion.datasets.base import Dataset
from pro_companion.encoders import backbones
from pro_companion.encoders.features import Features
from pro_companion.experiments import photographs
from pro_companion.experiments.data import voc
from pro_companion.experiments.last_block import STEP_SIZES
from pro_companion.experiments.linear import from_comparisons
from pro_companion.training.finetune import Training
from pro_companion.training.named import best_penalties
from pro_companion.training.stack import Schedule
from tests import layouts

METRICS = ["ranking_loss", "coverage", "average_precision", "hamming_loss", "mean_recall"]
SMALL = {"K": 5, "seed": 0, "epochs": 2, "size": 14, "batch_size": 4, "device": "cpu"}


@pytest.fixture
def data(tmp_path, monkeypatch):
    return layouts.folders(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("name", "write"), [("voc", layouts.write_voc), ("coco", layouts.write_coco_subset)]
)
def test_frozen_features_end_to_end(data, monkeypatch, name, write):
    write(data)
    layouts.small_backbones(monkeypatch)
    small = {"results": None, "device": "cpu", "K": [0, 5], "epochs": 2}
    rows = experiments.run(name, seed=[0, 1], **small)
    assert len(rows) == 16 and rows[METRICS].notna().all(axis=None)
    assert set(rows.l2.dropna()) <= {0.001, 0.01, 0.1, 1}
    alone = experiments.run(name, seed=1, method="logistic", **small)
    among_others = rows.query("seed == 1 and method == 'logistic'")
    np.testing.assert_allclose(alone[[*METRICS, "l2"]], among_others[[*METRICS, "l2"]], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "write", "backbone", "runs"),
    [
        ("voc-finetuned", layouts.write_voc, "timm/resnet18.a1_in1k", 3),
        ("coco-finetuned", layouts.write_coco_subset, "timm/resnet18.a1_in1k", 3),
        ("voc-paper", layouts.write_voc, "alexnet", 6),
        ("coco-paper", layouts.write_coco, "resnet18", 6),
    ],
)
def test_fine_tuning_end_to_end(data, monkeypatch, name, write, backbone, runs):
    write(data)
    asked = layouts.small_backbones(monkeypatch)
    rows = experiments.run(name, results=None, **SMALL)
    assert len(rows) == runs and rows[METRICS].notna().all(axis=None)
    assert set(asked) == {backbone}


def test_the_papers_protocols_have_its_splits_and_settings(data):
    flags = layouts.write_voc(data)
    train, test = photographs.PHOTOS[experiments.find("voc-paper").grid["dataset"][0]]()
    np.testing.assert_array_equal(train.Y, flags["trainval"] >= 0)
    np.testing.assert_array_equal(test.Y, flags["test"] >= 0)
    for name, figure in [("voc-paper", 2), ("coco-paper", 3)]:
        cells = pd.DataFrame(experiments.find(name).cells())
        assert (cells[["lr", "l2", "batch_size"]] == [1e-4, 1e-4, 200]).all(axis=None)
        shown = cells.merge(experiments.published(figure)[["method", "K"]])
        assert len(shown) == 4 * 6 * 5


def test_a_real_architecture_from_a_weights_file_on_the_command_line(data, tmp_path):
    from torchvision.models import resnet18

    layouts.write_coco(data)
    torch.save(resnet18().state_dict(), tmp_path / "own.pth")
    only = [f"weights={tmp_path / 'own.pth'}", "size=32", "epochs=1", "K=5", "seed=0"]
    words = [word for axis in [*only, "method=u-pro"] for word in ("--only", axis)]
    assert main(["run", "coco-paper", "--results", str(tmp_path), *words]) == 0
    assert 0 < pd.read_csv(tmp_path / "coco-paper.csv").ranking_loss.item() < 1


def test_an_interrupted_grid_resumes_to_the_same_rows(data, tmp_path, monkeypatch):
    stopped_clock = SimpleNamespace(monotonic=lambda: 0)  # So no checkpoint ever falls due.
    monkeypatch.setattr("pro_companion.training.finetune.time", stopped_clock)
    layouts.write_voc(data)
    layouts.small_backbones(monkeypatch)
    whole = experiments.run("voc-finetuned", results=None, **SMALL)
    steps, step = [], Training.step

    def interrupted_once(*arguments):
        steps.append(step(*arguments))
        if len(steps) == 6:  # Halfway through the second run of three.
            raise KeyboardInterrupt

    monkeypatch.setattr(Training, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        experiments.run("voc-finetuned", results=tmp_path, **SMALL)
    resumed = experiments.run("voc-finetuned", results=tmp_path, **SMALL)
    pd.testing.assert_frame_equal(resumed[METRICS], whole[METRICS])
    assert len(steps) == 6 + 8


def test_a_corrupt_photograph_is_reported_and_the_results_are_kept(
    data, tmp_path, monkeypatch, capsys
):
    layouts.write_voc(data)
    layouts.small_backbones(monkeypatch)
    only = ["--only", "size=14", "--only", "epochs=1", "--only", "K=6", "--only"]
    command = ["run", "voc-finetuned", "--results", str(tmp_path), *only]
    assert main([*command, "seed=0"]) == 0
    before = (tmp_path / "voc-finetuned.csv").read_bytes()
    voc.photos("val").paths[3].write_bytes(b"")
    assert main([*command, "seed=0,1"]) == 1
    assert "100003.jpg is unreadable" in capsys.readouterr().err
    assert (tmp_path / "voc-finetuned.csv").read_bytes() == before


def test_noise_gets_the_strong_penalty_and_signal_the_weak_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 40)).astype(np.float32)
    cell = {"method": "logistic", "K": 1, "seed": 0}
    signal, noise = (np.c_[x > 0, x < 0] for x in (X[:, 0], rng.normal(size=200)))
    objectives = [from_comparisons(Y, "cpu")(cell) for Y in (signal, noise)]
    problem = Features(X, "cpu"), objectives, 2, Schedule(40, lr=0.05)
    assert best_penalties(*problem, [10, 0.001], np.arange(problem[0].shape[0])) == [0.001, 10]


def test_the_mean_recall_counts_every_label_equally():
    Y = np.array([[1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]])
    scores = torch.tensor(np.random.default_rng(0).random(Y.shape))
    part = Dataset(None, Y, list("abcd"))
    row = photographs.measure_photos(part, part, scores)
    best = np.eye(4, dtype=int)[scores.argmax(1)]
    assert row["mean_recall"] == pytest.approx(recall_score(Y[:, :3], best[:, :3], average="macro"))


@pytest.fixture
def last_block(data, monkeypatch):
    from torchvision.models import resnet18

    def headless(name, pretrained):
        torch.manual_seed(0)
        body = resnet18()
        body.fc = torch.nn.Identity()
        return body, 32, backbones.IMAGENET

    monkeypatch.setattr(backbones, "_headless", headless)
    layouts.write_voc(data, n=10)
    return {"results": None, "device": "cpu", "size": 32, "seed": 0, "K": 6, "method": "u-pro"}


def test_an_epochs_row_does_not_depend_on_the_later_ones(last_block):
    both = experiments.run("voc-last-block-shared", epoch=[1, 2], **last_block)
    first = experiments.run("voc-last-block-shared", epoch=1, **last_block)
    columns = [*METRICS, "held_out_loss"]
    pd.testing.assert_frame_equal(both[columns][:1], first[columns])
    assert both["held_out_loss"].nunique() == 2


def test_the_search_for_a_step_size_reads_no_test_photograph(last_block):
    expected = experiments.run("voc-last-block-shared", epoch=1, **last_block)
    for path in voc.photos("val").paths:
        path.write_bytes(b"")
    rows = experiments.run("voc-last-block-steps", epoch=1, lr=expected["lr"].item(), **last_block)
    assert rows["held_out_loss"].item() == expected["held_out_loss"].item()
    assert "ranking_loss" not in rows


def test_each_step_size_is_the_best_of_the_recorded_search_and_inside_its_grid():
    search = experiments.recorded("voc-last-block-steps")
    for method, rows in search.groupby("method"):
        best = rows.loc[rows["held_out_loss"].idxmin(), "lr"]
        assert rows["lr"].min() < best == STEP_SIZES[method] < rows["lr"].max()
