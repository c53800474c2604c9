"""What a model says of its own labels, and the audits that check it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

import pro_companion as pc

LABELS = list("abcde")
MEASURES = ["precision", "recall", "f1"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def fitted(world, n, labels=LABELS):
    feedback = pc.Feedback.from_answers(world.Y[:n], label_names=labels)
    return pc.LabelRanker(kernel="linear", random_state=0).fit(world.X[:n], feedback)


@pytest.fixture(scope="module")
def model(world):
    return fitted(world, 600)


def filled(sheet, world):
    truth = world.truth[sheet["item"], sheet["label"].map(LABELS.index)]
    return sheet.assign(answer=np.where(truth, "yes", "no"))


@pytest.fixture(scope="module")
def sheet(model, world):
    return filled(model.audit_questions(world.new, 300, random_state=0), world)


def relevant(model, world, sheet, drawn):
    """The difference estimator, as a plain loop."""
    p = model.predict_proba(world.new).astype(float)
    total = p.sum()
    for row in sheet.itertuples():
        surprise = (row.answer == "yes") - p[row.item, LABELS.index(row.label)]
        total += surprise / (row.chance * len(sheet) / drawn)
    return pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("rule", [{}, {"aim": "hamming"}, {"recall": 0.9}], ids=str)
def test_the_expected_measures_follow_the_formula_and_the_truth(model, world, rule):
    report = model.report(world.new, **rule)
    p = model.predict_proba(world.new)
    given = model.predict(world.new, **rule)
    assert list(report.index) == [*LABELS, "all"]
    f1 = 2 * (p * given).sum(0) / (given.sum(0) + p.sum(0))
    np.testing.assert_allclose(report["f1"][:-1], f1, rtol=1e-4)
    truth = precision_recall_fscore_support(world.truth, given, average="micro")[:3]
    # Two standard errors: 0.015 from the 1,000 or so yeses that the model learned from, and 0.01
    # from the test labels.
    np.testing.assert_allclose(report[MEASURES].loc["all"], truth, atol=0.036)


def test_answers_are_counted_and_a_label_with_no_yes_is_flagged(world):
    answers = np.where(np.arange(5) == 4, 0, world.Y[:40])
    feedback = pc.Feedback.from_answers(answers, label_names=["all", "=1+1", *"cde"])
    report = pc.LabelRanker().fit(world.X[:40], feedback).report(world.new)
    assert report.index[[0, -1]].tolist() == ["all", "(all)"]
    assert report["answers"].tolist() == [40] * 5 + [200]
    assert report["yeses"].tolist() == [*answers.sum(0), answers.sum()]
    assert report.index[report["no_yes"]].tolist() == ["e"]
    assert "\n'=1+1," in report.to_csv()


def test_an_audit_corrects_the_counts_and_brackets_the_truth(model, world, sheet):
    assert len(sheet) == 300 and list(sheet.columns[:3]) == ["item", "label", "answer"]
    overall = model.report(world.new, audit=sheet).loc["all"]
    assert overall["relevant"] == relevant(model, world, sheet, 300) and overall["audited"] == 300
    given = model.predict(world.new, aim="micro-f1")
    truth = precision_recall_fscore_support(world.truth, given, average="micro")
    for name, true in zip(MEASURES, truth, strict=False):
        assert true - 0.15 < overall[f"{name}_low"] < true < overall[f"{name}_high"] < true + 0.15


def test_a_full_audit_gives_the_truth(model, world):
    everything = filled(model.audit_questions(world.new[:60], 10**6), world)
    report = model.report(world.new[:60], audit=everything)
    given = model.predict(world.new[:60], aim="micro-f1")
    truth = precision_recall_fscore_support(world.truth[:60], given)[:3]
    np.testing.assert_allclose(report[MEASURES][:-1].T, truth)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_part_filled_sheet_counts_as_a_smaller_audit(model, world, sheet, deleted):
    part = sheet[:120] if deleted else sheet.assign(answer=sheet["answer"][:120])
    report = model.report(world.new, audit=part)
    assert report["relevant"]["all"] == relevant(model, world, sheet[:120], 300)


@pytest.mark.parametrize(
    "saved",
    [
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16", "float_format": "%.2E"},
    ],
)
def test_a_sheet_survives_a_spreadsheet(model, world, sheet, saved, tmp_path):
    resaved = sheet.sort_values("label").rename(columns=str.title)
    resaved.to_csv(tmp_path / "audit.csv", index=False, **saved)
    pd.testing.assert_frame_equal(
        model.report(world.new, audit=tmp_path / "audit.csv"), model.report(world.new, audit=sheet)
    )


def test_a_sheet_finds_its_items_in_another_order(model, world, sheet):
    pd.testing.assert_frame_equal(
        model.report(world.new[::-1], audit=sheet), model.report(world.new, audit=sheet), rtol=1e-4
    )


def test_another_models_sheet_is_used_with_its_own_chances(world, sheet):
    other = fitted(world, 50)
    report = other.report(world.new, audit=sheet)
    assert report["relevant"]["all"] == relevant(other, world, sheet, 300)
    with pytest.raises(ValueError, match="keep all its rows"):
        other.report(world.new, audit=sheet[:100])


def test_a_sheet_for_other_items_is_refused(model, world, sheet):
    with pytest.raises(ValueError, match="Give the items that it was drawn from"):
        model.report(np.vstack([world.new, world.new + 1]), audit=sheet)
    with pytest.raises(ValueError, match="not found"):
        model.report(world.new[:1000], audit=sheet)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sheet: sheet.drop(columns="chance"), "those of next_questions"),
        (lambda sheet: sheet.drop(columns="answer"), "fill in a column 'answer'"),
        (lambda sheet: sheet.assign(answer=""), "fill in"),
        (lambda sheet: sheet.assign(answer="perhaps so"), "row 0.*is not yes"),
        (lambda sheet: sheet.assign(chance=0.0), "row 0, column 'chance'"),
        (lambda sheet: sheet.assign(chance="3%"), "row 0, column 'chance'"),
        (lambda sheet: sheet.assign(label="z"), "'z' is not in"),
        (lambda sheet: pd.concat([sheet, sheet[:1]]), "twice"),
        (
            lambda sheet: sheet.assign(
                answer=sheet["answer"].mask(sheet["label"] > "b")
            ).sort_values("label"),
            "sorted by label",
        ),
    ],
)
def test_a_spoilt_sheet_is_refused(model, world, sheet, spoil, message):
    with pytest.raises(ValueError, match=message):
        model.report(world.new, audit=spoil(sheet))


def test_a_checkers_stated_rates_widen_the_interval_or_are_refused(model, world, sheet):
    sure, unsure = (
        model.report(world.new, audit=sheet, specificity=rate).loc["all"] for rate in (1, 0.9)
    )
    assert unsure["relevant"] < sure["relevant"]
    assert unsure["f1_high"] - unsure["f1_low"] > sure["f1_high"] - sure["f1_low"]
    with pytest.raises(ValueError, match="must be shares"):
        model.report(world.new, audit=sheet, sensitivity=95)


def test_a_model_saved_without_thresholds_reports_for_another_aim(world, tmp_path):
    old = fitted(world, 100)
    expected = old.report(world.new, aim="f1")[MEASURES]
    old._summary = None  # As in format 2.
    old.save(tmp_path / "old.npz")
    loaded = pc.load_model(tmp_path / "old.npz")
    pd.testing.assert_frame_equal(loaded.report(world.new, aim="f1")[MEASURES], expected)
    assert loaded.report(world.new).equals(loaded.report(world.new, aim="hamming"))
    with pytest.raises(ValueError, match="aim='f1'"):
        loaded.report(world.new, aim="micro-f1")
