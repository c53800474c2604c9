"""The command's order, resuming, time limit and recording. Most steps here are tiny scripts."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import torch

from pro_companion.__main__ import main
from pro_companion.experiments import results
from pro_companion.experiments.gpu import command, steps
from pro_companion.experiments.gpu.command import EMULATED

ORIGIN = {
    "command": "",
    "commit": "0123456789ab",
    "device": "A card",
    "versions": "",
    "format": "1",
}
HANG = "import threading; threading.Event().wait()"


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    """Runs the command on a pretended card, with a clock that moves only if a test moves it."""
    stand = SimpleNamespace(scripts={}, started=[], now=0, lasts=1, runs=tmp_path / "gpu/runs")

    def program(step, rehearse):
        stand.started.append(step)
        stand.now += stand.lasts
        name = {"estimators": "gpu/estimators"}.get(step, step.removeprefix("run/"))
        name += "-cuda" * step.startswith("bench/")
        results.write(stand.runs / f"{name}.csv", pd.DataFrame([ORIGIN]))
        return [sys.executable, "-S", "-c", stand.scripts.get(step, "")]

    def run(*words):
        stand.started.clear()
        return main(["gpu", "--results", str(tmp_path), *words])

    clock = SimpleNamespace(monotonic=lambda: stand.now, strftime=lambda _: str(stand.now))
    monkeypatch.setattr(command, "_program", program)
    monkeypatch.setattr(command, "_origin", lambda rehearse: ORIGIN)
    monkeypatch.setattr(command, "time", clock)
    monkeypatch.setattr(command.sources, "missing", lambda names: {})
    stand.run = run
    return stand


@pytest.fixture
def book(tmp_path, monkeypatch):
    folder = tmp_path / "book" / "results"
    folder.mkdir(parents=True)
    monkeypatch.setattr(steps, "CLONE", tmp_path)
    monkeypatch.setattr(steps, "experiments_of", lambda *chosen: {})
    return folder


def test_every_chapter_is_a_step_and_each_step_names_something_that_exists():
    chapters = {f"chapter/{path.stem}" for path in steps.CLONE.glob("book/*.ipynb")}
    assert set(steps.choose(["chapter"])) == chapters
    assert steps.experiments_of(*steps.choose(["run"])).keys() >= {"voc-paper", "coco-paper"}
    assert {"pu-a-sgd", "pu-vgg"} <= steps.experiments_of("chapter/experiments-pu").keys()


def test_a_failure_stops_nothing_and_only_what_is_not_done_is_run_again(gpu, capsys):
    gpu.scripts = {"tests": "raise SystemExit('2 failed')"}
    assert gpu.run("tests", "bench") == 1
    assert gpu.started == steps.choose(["tests", "bench"])
    assert "tests: failed after 1.0 s. 2 failed\n" in capsys.readouterr().out
    gpu.scripts = {}
    assert gpu.run("tests", "bench") == 0
    assert gpu.started == ["tests"]


def test_without_its_data_an_experiment_waits_and_a_chapter_runs_but_is_not_done(gpu, monkeypatch):
    monkeypatch.setattr(command.sources, "missing", lambda names: dict.fromkeys(names, ""))
    assert gpu.run("run/voc-paper", "chapter/experiments-pu", "chapter/ranking") == 0
    assert gpu.started == ["chapter/experiments-pu", "chapter/ranking"]
    assert list(command.last_attempts(gpu.runs)["status"]) == ["skipped", "done", "skipped"]


def test_no_step_starts_after_the_time_is_up(gpu):
    gpu.lasts = 3600
    assert gpu.run("--minutes=90") == 0
    assert gpu.started == ["tests", "estimators"]
    assert gpu.run("--minutes=30") == 0
    assert gpu.started == ["bench/stack"]


def test_a_step_that_is_too_long_is_stopped_and_then_lets_others_pass(gpu):
    gpu.scripts = {"bench/stack": HANG, "run/voc-finetuned": HANG}
    gpu.lasts = 60
    for expected in ("bench/stack", "run/voc-finetuned", "run/voc-finetuned"):
        assert gpu.run("bench/stack", "run", "--minutes=0.001") == 0
        assert gpu.started == [expected]
    assert set(command.last_attempts(gpu.runs)["status"]) == {"stopped"}
    gpu.scripts = {}
    gpu.run("bench/stack")
    assert command.last_attempts(gpu.runs).loc["bench/stack", "status"] == "done"


def test_the_book_takes_finished_steps_alone_and_keeps_what_it_has(gpu, book, tmp_path):
    gpu.scripts = {"run/voc-finetuned": "raise SystemExit(1)"}
    gpu.run("bench/stack", "run/voc-finetuned", "--record")
    files = {path.relative_to(book).as_posix() for path in book.rglob("*.csv")}
    assert files == {"gpu/steps.csv", "bench/stack-cuda.csv"}
    assert gpu.run("bench/stack", "--minutes=0", "--record") == 0
    gpu.run("tests", "--record", f"--results={tmp_path / 'other'}")
    assert list(results.read(book / "gpu/steps.csv")["step"]) == ["bench/stack", "tests"]


@pytest.mark.parametrize("change", [{"device": EMULATED}, {"commit": "0123456789ab+changes"}])
def test_rows_of_an_emulation_or_of_edited_code_never_reach_the_book(gpu, book, change, capsys):
    gpu.run("bench")
    results.write(gpu.runs / "bench/priors-cuda.csv", pd.DataFrame([ORIGIN | change]))
    assert gpu.run("bench", "--record") == 1
    assert "bench/priors-cuda" in capsys.readouterr().err
    assert not list(book.iterdir())


def test_the_book_holds_no_emulated_row():
    files = list(steps.CLONE.glob("book/results/**/*.csv"))
    assert files and not [file for file in files if EMULATED in file.read_text(encoding="utf-8")]


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "--rehearse"), (["test"], "no step 'test'"), (["--minutes=nan"], "--minutes")],
)
def test_it_says_what_is_wrong_and_writes_nothing(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert main(["gpu", *words, f"--results={tmp_path}"]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_rehearsal_is_kept_apart_and_named(tmp_path):
    assert main(["gpu", "bench/priors", "--rehearse", f"--results={tmp_path}"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["gpu-rehearsal"]
    for name in ("bench/priors-cuda", "gpu/steps"):
        rows = results.read(tmp_path / f"gpu-rehearsal/runs/{name}.csv")
        assert set(rows["device"]) == {EMULATED}


def test_a_chapter_runs_with_its_switch_on_and_sees_a_gpu(tmp_path):
    code = [
        "%pip install nothing\nimport matplotlib.pyplot as plt, torch",
        "FULL = False\nassert FULL and torch.ones(1).cuda().is_cuda\nplt.plot([0, 1])\nplt.show()",
    ]
    cells = [{"cell_type": "code", "source": source} for source in code]
    (tmp_path / "toy.ipynb").write_text(json.dumps({"cells": cells}))
    *program, _ = command._program("chapter/toy", rehearse=True)
    environment = os.environ | {"PYTHONPATH": str(steps.CLONE)}
    subprocess.run([*program, "toy.ipynb"], cwd=tmp_path, env=environment, check=True)
    assert [path.name for path in tmp_path.glob("figures/*")] == ["toy-2-1.png"]


def test_a_wheel_says_that_it_cannot_rehearse(gpu, monkeypatch, capsys):
    monkeypatch.setattr(steps, "CHECKS", [])
    assert gpu.run("--rehearse") == 1 and not gpu.started
    assert "need a clone" in capsys.readouterr().err


def test_the_printed_recipe_fetches_and_installs_for_every_switch(gpu, capsys):
    assert gpu.run("--minutes=0") == 0
    install, fetch, sizes = capsys.readouterr().out.splitlines()[:3]
    assert "timm" in install and "pytest" in install
    assert {"voc", "multi-kmnist", "docred"} <= set(fetch.split()) and "coco-full" not in fetch
    assert sizes.count(" MB") == len(fetch.split()[4:])


def test_every_step_has_a_cost_and_one_seed_of_any_chapter_fits_an_hour():
    costs = steps.costs(steps.choose([]))
    assert (costs["minutes"] > 0).all() and costs["the time is"].str.match("estim|measured").all()
    assert (costs.filter(like="chapter/", axis=0)["one seed"] <= 60).all()
