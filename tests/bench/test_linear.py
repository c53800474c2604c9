import pytest
import torch

from pro_companion.bench import linear


def test_a_command_is_run_afresh_and_compared_with_the_record():
    axes = ["labels=2", "seed=0", "deficit=0.4", "method=baseline,method-3"]
    part, whole = linear.rows(torch.device("cpu"), ["pu-a", *(f"--only={axis}" for axis in axes)])
    assert (part["contestant"], part["runs"], whole["runs"]) == ("pu-a", 2, 2)
    assert part["gap"] < 0.002


def test_a_command_that_fails_is_not_timed(capfd):
    with pytest.raises(ValueError, match="were not timed"):
        list(linear.rows(torch.device("cpu"), ["pu-z"]))
    assert "no experiment 'pu-z'" in capfd.readouterr().err
