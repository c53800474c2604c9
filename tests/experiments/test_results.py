"""Results files among other writers, spreadsheets and releases."""

import csv
import io
import multiprocessing
import os
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pro_companion import experiments
from pro_companion.experiments import results
from pro_companion.experiments.grids import Experiment
from pro_companion.experiments.runner import Plan

CPU = torch.device("cpu")
GRID = {"rate": [0.0, 0.25, 1.78e-5], "penalty": ["0.0001"], "flag": [True], "seed": [0, 1]}


def toy(trained, during=lambda: None):
    def train(cells, device):
        trained.extend(cells)
        during()
        return [{"sum": cell["rate"] + cell["seed"]} for cell in cells]

    return Experiment("", GRID, ("seed",), train)


def resave(path, separator=",", mark=".", encoding="utf-8", margin=0, quoting=csv.QUOTE_MINIMAL):
    """As a spreadsheet does: whole numbers lose their point, and small ones are scientific."""

    def shown(cell):
        try:
            number = float(cell)
        except ValueError:
            return cell.upper() if cell == "True" else cell
        return (f"{number:.2E}" if 0 < number < 1e-3 else f"{number:g}").replace(".", mark)

    rows = [[*map(shown, row), *[""] * margin] for row in csv.reader(io.StringIO(path.read_text()))]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows(rows + [[""] * len(rows[0])] * margin)


@pytest.mark.parametrize(
    "save",
    [
        resave,
        lambda path: resave(path, encoding="utf-8-sig", margin=2),
        lambda path: resave(path, ";", ","),
        lambda path: resave(path, ",", ",", quoting=csv.QUOTE_ALL),
        lambda path: resave(path, "\t"),
        lambda path: pd.read_csv(path).astype({"seed": float, "format": float}).to_csv(path),
        lambda path: pd.read_csv(path).iloc[::-1, ::-1].to_csv(path, index=False),
    ],
)
def test_a_file_that_was_saved_again_resumes_with_nothing_to_do(tmp_path, save):
    path, trained = tmp_path / "toy.csv", []
    first = Plan(toy([]), path, "café").run(CPU)
    save(path)
    content = path.read_bytes()
    again = Plan(toy(trained), path, "").run(CPU)
    assert not trained and path.read_bytes() == content
    assert sorted(again["sum"]) == pytest.approx(sorted(first["sum"]))
    Plan(toy(trained).only(seed=[1, 2]), path, "more").run(CPU)
    assert [cell["seed"] for cell in trained] == [2, 2, 2]
    assert results.read(path)["command"].tolist() == ["café"] * 6 + ["more"] * 3


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(allow_nan=False))
def test_two_numbers_are_one_run_only_if_they_are_equal(a, b):
    keys = [results.key({"x": value}, ["x"]) for value in (a, b)]
    assert (keys[0] == keys[1]) == (a == b)
    assert keys[0] == results.key({"x": f" {a!r}".upper()}, ["x"])


def test_a_readers_column_is_kept_and_a_readers_line_is_named(tmp_path):
    path = tmp_path / "toy.csv"
    Plan(toy([]), path, "").run(CPU).assign(note="007").to_csv(path, index=False)
    Plan(toy([]).only(seed=2), path, "").run(CPU)
    assert results.read(path, as_text=True)["note"].tolist() == ["007"] * 6 + [""] * 3
    with path.open("a") as file:
        file.write("\nmean,,,,0.6\n")
    with pytest.raises(ValueError, match="line 12 is damaged, was added by hand"):
        Plan(toy([]), path, "").run(CPU)


def race(path, barrier, seeds):
    Plan(toy([], lambda: barrier.wait(60)).only(seed=seeds), path, str(seeds)).run(CPU)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_commands_that_share_a_file_leave_every_row_once(tmp_path):
    path, fork = tmp_path / "toy.csv", multiprocessing.get_context("fork")
    barrier = fork.Barrier(3)  # They all finish each job at the same moment.
    commands = [fork.Process(target=race, args=(path, barrier, [0, own])) for own in (1, 2, 3)]
    for command in commands:
        command.start()
    for command in commands:
        command.join()
    assert [command.exitcode for command in commands] == [0, 0, 0]
    rows = results.read(path)
    expected = [(rate, seed) for rate in sorted(GRID["rate"]) for seed in range(4)]
    assert sorted(zip(rows["rate"], rows["seed"], strict=True)) == expected
    assert list(tmp_path.iterdir()) == [path]


def test_what_another_command_saves_meanwhile_is_not_run_again(tmp_path):
    path, trained = tmp_path / "toy.csv", []
    rows = Plan(toy(trained, lambda: Plan(toy([]), path, "other").run(CPU)), path, "").run(CPU)
    assert len(trained) == 2 and rows["command"].tolist() == ["other"] * 6


def test_rows_that_an_older_copy_overwrites_are_put_back(tmp_path):
    path = tmp_path / "toy.csv"
    Plan(toy([]).only(seed=9), path, "").run(CPU)
    older = path.read_bytes()
    Plan(toy([], lambda: path.write_bytes(older)), path, "").run(CPU)
    assert len(results.read(path)) == 3 + 6


def test_rows_wait_while_the_file_is_open_elsewhere(tmp_path, monkeypatch):
    path, trained, replace = tmp_path / "toy.csv", [], os.replace
    Plan(toy([]).only(seed=0), path, "").run(CPU)
    before = path.read_bytes()

    def as_on_windows(new, old):
        if Path(old).name == "toy.csv":
            raise PermissionError(13, "Access is denied")
        return replace(new, old)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        with pytest.warns(UserWarning, match=r"open in another program.*toy\.csv\.waiting"):
            assert len(Plan(toy(trained), path, "").run(CPU)) == 6
            assert len(Plan(toy(trained), path, "").run(CPU)) == 6
    assert path.read_bytes() == before
    Plan(toy(trained), path, "").run(CPU)
    assert len(trained) == 3 and len(results.read(path)) == 6
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_that_takes_no_file_fails_before_any_work(tmp_path):
    trained = []
    (tmp_path / "runs").touch()
    with pytest.raises(OSError, match="runs"):
        Plan(toy(trained), tmp_path / "runs" / "toy.csv", "").run(CPU)
    assert not trained


def test_a_file_of_the_first_release_opens_whole_and_grows(tmp_path):
    """Release 0.1.0 wrote it. The command is in its rows."""
    content = Path(__file__).with_name("results-v1.csv").read_bytes()
    path = tmp_path / "pu-a.csv"
    path.write_bytes(content)
    expected = pd.read_csv(path, dtype={"commit": str})
    pd.testing.assert_frame_equal(results.read(path), expected)
    only = {"labels": 2, "method": "baseline", "deficit": [0, 0.4], "steps": 1, "device": "cpu"}
    rows = experiments.run("pu-a", results=tmp_path, seed=[0, 1], **only)
    assert len(rows) == 4
    pd.testing.assert_frame_equal(rows[:2][expected.columns], expected, check_exact=True)
