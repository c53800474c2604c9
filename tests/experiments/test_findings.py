"""The wording must follow the rows. These rows are made up from the published points."""

import pandas as pd
import pytest

from pro_companion import experiments
from pro_companion.experiments import photographs, results


def as_published(figure):
    cells = pd.DataFrame(experiments.find(photographs.PROTOCOLS[figure]).cells())
    points = experiments.published(figure)[["method", "K", *photographs.SIGNS]]
    return cells.merge(points, how="left").fillna(0.4)  # For the list, and our other methods.


@pytest.mark.parametrize("figure", [2, 3])
def test_the_verdict_follows_the_rows(figure):
    rows = as_published(figure)
    rows.loc[rows["method"] == "sigmoid", "ranking_loss"] = 0  # The paper lacks it.
    assert photographs.judge(figure, rows) == "Reproduced"
    ours = rows["method"] == "u-pro"
    rows.loc[ours, "average_precision"] = 0
    assert photographs.judge(figure, rows) == "Partly reproduced"
    rows.loc[ours, ["hamming_loss", "coverage"]] = 1
    assert photographs.judge(figure, rows) == "Not reproduced"


def test_methods_that_barely_beat_the_fixed_list_decide_nothing():
    rows = as_published(3)
    best = rows.query("method == 'u-pro'")["ranking_loss"].min()
    rows.loc[rows["method"] == "frequency", "ranking_loss"] = 1.1 * best
    assert photographs.judge(3, rows) == "Inconclusive"


def test_only_the_whole_protocol_gives_a_verdict(tmp_path, monkeypatch):
    whole = as_published(2).assign(format=1)
    stored = results._recorded_file
    file = tmp_path / "voc-paper.csv"
    monkeypatch.setattr(results, "_recorded_file", lambda n: file if n == file.stem else stored(n))
    assert photographs.verdict(2) == "Not tested"
    for rows in whole[1:], whole.assign(size=14), whole:
        rows.to_csv(file, index=False)
        assert photographs.verdict(2) == ("Reproduced" if rows is whole else "Not tested")
