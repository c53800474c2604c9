import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from pro_companion import experiments
from pro_companion.__main__ import main
from pro_companion.experiments import results
from pro_companion.experiments.grids import Experiment
from pro_companion.experiments.runner import Plan

CPU = torch.device("cpu")
ROOT = Path(__file__).resolve().parents[2]
SMALL = ["glyphs", "--device=cpu", "--only=dataset=digits", "--only=K=3", "--only=seed=0,1"]
SMALL += ["--only=epochs=1,2,3"]
VARYING = ["seconds", "device", "commit"]


def toy(trained, stop_at=None):
    def train(cells, device):
        if cells[0]["a"] == stop_at:
            raise KeyboardInterrupt
        trained.extend((c["a"], c["b"]) for c in cells)
        return [{"sum": c["a"] + c["b"]} for c in cells]

    return Experiment("", {"a": [1, 2, 3], "b": [0.0, 0.5]}, ("b",), train)


def test_an_interrupted_grid_resumes_without_losing_or_repeating_a_run(tmp_path):
    path, trained = tmp_path / "toy.csv", []
    with pytest.raises(KeyboardInterrupt):
        Plan(toy(trained, stop_at=3), path, "first").run(CPU)
    saved = path.read_text()
    assert len(Plan(toy(trained).only(a=3, b=0), path, "second").run(CPU)) == 1
    rows = Plan(toy(trained), path, "third").run(CPU)
    assert trained == [(a, b) for a in (1, 2, 3) for b in (0, 0.5)]
    assert list(rows["sum"]) == [1, 1.5, 2, 2.5, 3, 3.5]
    assert list(rows["command"]) == ["first"] * 4 + ["second", "third"]
    assert path.read_text().startswith(saved)


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "a,b,format\n1,0.0,2\n", "", "a,format\n1,1\n2"])
def test_a_foreign_or_damaged_results_file_is_left_alone(tmp_path, text):
    path = tmp_path / "toy.csv"
    path.write_text(text)
    with pytest.raises(ValueError, match=r"toy\.csv is not a results file"):
        Plan(toy([]), path, "").run(CPU)
    assert path.read_text() == text


def test_two_processes_give_the_rows_of_one(tmp_path):
    assert main(["run", *SMALL, "--results", str(tmp_path / "one")]) == 0
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [*torchrun, "-m", "pro_companion", "run", *SMALL, "--results", tmp_path / "two"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(command, check=True, cwd=ROOT, env=os.environ | loopback)
    one, two = (results.read(tmp_path / name / "glyphs.csv") for name in ("one", "two"))
    assert len(one) == 3 * 2 * 6
    pd.testing.assert_frame_equal(one.drop(columns=VARYING), two.drop(columns=VARYING), atol=1e-3)


def test_with_no_name_the_experiments_are_listed(capsys):
    assert main(["run"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert listed == [*experiments.EXPERIMENTS, "linear"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["glyphs"], ["MNIST/raw/t10k-images", "PRO_COMPANION_DATA", "LeCun", "--download"]),
        (["figure-9"], ["no experiment 'figure-9'", "glyphs"]),
        (["glyphs", "--only", "k=3"], ["no axis 'k'", "K"]),
        (["glyphs", "--only", "K=three"], ["K takes values like"]),
        (["glyphs", "--only", "K"], ["AXIS=VALUES"]),
        (["glyphs", "--only", "dataset=mnist"], ["multi-mnist"]),
        (["glyphs", "--only", "K="], ["AXIS=VALUES"]),
        (["leaderboard-pro", "--only", "method=u_pro"], ["'u_pro'", "u-pro, b-pro"]),
        (["pu-a", "figure-9"], ["no experiment 'figure-9'"]),
        (["pu-a", "--only", "classes=8", "--only", "labels=32"], ["labels=32 of classes=8"]),
    ],
)
def test_the_command_line_says_what_is_wrong(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PRO_COMPANION_DATA", str(tmp_path))
    assert main(["run", *words, "--results", str(tmp_path)]) == 1
    error = capsys.readouterr().err
    assert all(part in error for part in message), error
    assert not list(tmp_path.iterdir())


def test_repeats_of_only_add_up(tmp_path):
    words = [
        "labels=2",
        "method=baseline",
        "deficit=0",
        "steps=1",
        "seed=0",
        "seed=2, 1,",
        "seed=2",
    ]
    command = ["run", "pu-a", "pu-a", f"--results={tmp_path}", *(f"--only={w}" for w in words)]
    assert main(command) == 0
    rows = results.read(tmp_path / "pu-a.csv")
    assert rows["seed"].tolist() == [0, 2, 1] and "seed=0,2,1" in rows["command"][0]


def test_missing_data_are_named_first_and_the_other_runs_are_done(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PRO_COMPANION_DATA", str(tmp_path))
    words = ["dataset=multi-kmnist,digits", "method=u-pro", "K=3", "seed=0", "epochs=1"]
    assert main(["run", "glyphs", f"--results={tmp_path}", *(f"--only={w}" for w in words)]) == 1
    assert capsys.readouterr().err.startswith("multi-kmnist: Missing data: KMNIST/raw")
    assert results.read(tmp_path / "glyphs.csv")["dataset"].tolist() == ["digits"]
