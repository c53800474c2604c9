"""What earlier releases stored, beside their inputs and the outputs that those releases gave.

``version-2.zip`` is from 3efb5df, with its tiny random encoders; ``version-3.zip`` is from 9b4473a.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pro_companion as pc
from pro_companion.encoders import store
from pro_companion.estimators.inputs import items_of
from pro_companion.feedback.matching import matched


@pytest.fixture
def expected(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version-2.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRO_COMPANION_CACHE", "cache")
    return json.loads(Path("expected.json").read_text())


def check(path, case):
    if case["encoder"]:
        pytest.importorskip("sentence_transformers")
    model = pc.load_model(path, encoder=case["encoder"])
    given = {"X": case["X"], "base_scores": case["base_scores"]}
    np.testing.assert_allclose(model.decision_function(**given), case["scores"], atol=1e-3)
    np.testing.assert_allclose(model.predict_proba(**given), case["proba"], atol=1e-3)
    assert model.predict(**given).tolist() == case["predict"]
    return model


@pytest.mark.parametrize("name", ["gaussian", "tags", "texts", "photographs", "tuned"])
def test_a_file_of_format_2_gives_its_old_scores_and_saves_again(name, expected):
    shutil.rmtree("cache")
    check(f"{name}.npz", expected[name]).save("again.npz")
    check("again.npz", expected[name])


@pytest.mark.parametrize("name", ["tags", "texts", "tuned"])
def test_a_pickle_of_that_release_opens_whole(name, expected):
    model = pickle.loads(Path(f"{name}.pkl").read_bytes())
    model.save("again.npz")
    again = check("again.npz", expected[name])
    assert again._learned().table().equals(pc.load_model(f"{name}.npz")._learned().table())


def test_a_pickle_of_the_first_release_gives_its_old_scores():
    folder = Path(__file__).with_name("version-1")
    stored = json.loads((folder / "expected.json").read_text())
    model = pickle.loads((folder / "pro-gaussian.pkl").read_bytes())
    scores = model.decision_function(pd.DataFrame(stored["X"], columns=list("abc")))
    np.testing.assert_allclose(scores, stored["pro-gaussian"]["scores"], atol=1e-5)


@pytest.mark.parametrize("name", ["texts", "photographs", "tuned"])
def test_that_releases_cache_spares_all_encoding(name, expected, monkeypatch):
    monkeypatch.setenv("PRO_COMPANION_CACHE_PREDICTIONS", "1")
    monkeypatch.setattr(store, "_write", lambda *_: pytest.fail("An item was encoded again."))
    check(f"{name}.npz", expected[name])


@pytest.fixture
def third(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version-3.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("name", ["linear", "gaussian", "comparisons", "named", "words"])
def test_a_file_or_pickle_of_format_3_gives_its_old_scores_and_saves_again(name, third):
    case = third[name]
    pc.load_model(f"{name}.npz").save("again.npz")
    models = map(pc.load_model, [f"{name}.npz", "again.npz"])
    for model in *models, pickle.loads(Path(f"{name}.pkl").read_bytes()):
        np.testing.assert_allclose(model.decision_function(case["X"]), case["scores"], atol=1e-4)
        assert model.predict(case["X"], aim="hamming").tolist() == case["hamming"]
        assert model.predict(case["X"]).tolist() == case.get("micro-f1", case["hamming"])


@pytest.mark.parametrize("name", ["features", "numbered-features", "texts", "named-texts"])
def test_a_stored_sheet_finds_its_items_in_another_order(name, third):
    case = third[f"{name}.csv"]
    X = pd.DataFrame(case["X"][::-1], case["ids"] and case["ids"][::-1])
    sets = [pc.read_feedback(f"{name}.csv")]
    sets += [pickle.loads(Path("feedback.pkl").read_bytes())] * (name == "named-texts")
    for feedback in sets:
        found = matched(feedback.with_labels(["sky", "sun", "fog"]), items_of(X))
        assert (len(X) - 1 - found.item).tolist() == case["rows"]


def test_a_stored_audit_gives_its_old_report(third):
    report = pc.load_model("linear.npz").report(third["linear"]["X"], audit="audit.csv")
    np.testing.assert_allclose(report["relevant"], third["audit.csv"], atol=1e-3)
