"""The studies of labelling projects, on made-up texts."""

import numpy as np
import pytest
import torch

import pro_companion as pc
from pro_companion import experiments
from pro_companion.experiments import encoded, project
from pro_companion.experiments.data.texts import Texts

CPU = torch.device("cpu")
LABELS = ["water", "hunger", "climate", "poverty"]
WORDS = np.array([["water", "hunger", "climate", "poverty"], ["river", "bread", "storm", "wages"]])


def made_up(n, seed):
    rng = np.random.default_rng(seed)
    Y = (rng.random((n, 4)) < 0.3).astype(np.int8)
    said = WORDS[rng.integers(2, size=Y.shape), np.arange(4)]
    return Texts([f"{i} {' '.join(said[i, Y[i] == 1])}" for i in range(n)], Y, LABELS)


@pytest.fixture(autouse=True)
def texts(monkeypatch):
    encoded.split.cache_clear()
    monkeypatch.setattr(encoded, "_parts", lambda name: [made_up(200, 0), made_up(200, 1)])
    monkeypatch.setattr(project, "AUDITS", 10)


def run(name, **only):
    return experiments.run(name, results=None, device="cpu", encoder="words", seed=0, **only)


def test_the_studies_encode_as_a_ranker_does():
    parts = encoded._parts("hotels")
    data = encoded.split("hotels", "words", CPU)
    feedback = pc.Feedback.from_answers(data.train.Y, label_names=LABELS)
    whole = pc.LabelRanker(encoder="words", random_state=0).fit(parts[0].texts, feedback)
    plain = pc.LabelRanker(kernel="linear", random_state=0).fit(data.train.X, feedback, data.names)
    np.testing.assert_allclose(
        plain.predict_proba(data.test.X, base_scores=data.test_names),
        whole.predict_proba(parts[1].texts),
        atol=1e-3,
    )


def test_a_project_stops_when_it_is_done_and_is_audited():
    row = run("texts-rounds", dataset="hotels", round=10, wrong=0).iloc[0]
    assert row["done"] and row["answers_a_label"] <= 80
    assert row["micro_f1"] > 0.9 and row["f1_coverage"] >= 0.8


def test_every_method_learns_from_whole_texts():
    rows = run("texts-whole", dataset="hotels").set_index("method")
    assert rows["micro_f1"].min() > 0.6 and rows["micro_f1"]["full-labels"] > 0.95
