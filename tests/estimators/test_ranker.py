import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.model_selection import cross_val_predict, cross_val_score

import pro_companion as pc

NAMES = list("abcde")
C = np.array([0.2, 0.3, 0.9, 0.5, 1])


def ranker(**settings):
    return pc.LabelRanker(kernel="linear", random_state=0, **settings)


def loss(model, world, **base):
    return pc.metrics.ranking_loss(world.truth, model.decision_function(world.new, **base))


def checks(Y, share, seed=0):
    return np.where(np.random.default_rng(seed).random(Y.shape) < share, Y, np.nan)


@pytest.fixture(scope="module")
def mixed(world):
    tags = world.Y * (np.random.default_rng(0).random((600, 5)) < C)
    return (
        pc.Feedback.from_comparisons(world.pairs[:, :1], None, ["p", "q"] * 300, NAMES)
        + pc.Feedback.from_tags(tags)
        + pc.Feedback.from_answers(checks(world.Y, 0.1, 1), "r")
    )


@pytest.fixture(scope="module")
def model(world, mixed):
    return ranker().fit(world.X, mixed)


def test_other_answers_reveal_the_propensities(model, world):
    np.testing.assert_allclose(model.propensity_, C, atol=0.17)
    assert np.abs(model.predict_proba(world.new) - world.P).mean() < 0.06


def test_the_faces_give_what_the_one_ranker_gives(world):
    for face, weak, feedback, method in [
        (pc.PRORanker, world.pairs, pc.Feedback.from_comparisons(world.pairs), "sigmoid"),
        (pc.PURanker, world.tags, pc.Feedback.from_tags(world.tags), "baseline"),
    ]:
        for name in ("auto", method):
            settings = {"method": name, "l2": 1, "kernel": "linear", "random_state": 0}
            one = pc.LabelRanker(**settings).fit(world.X, feedback)
            other = face(**settings).fit(world.X, weak)
            assert (one.decision_function(world.X) == other.decision_function(world.X)).all()
            assert one.score(world.X, feedback) == other.score(world.X, weak)


def test_the_posterior_knows_more_than_the_features_and_each_row_stands_alone(model, world, mixed):
    p = model.posterior(world.X, mixed)
    before = pc.metrics.ranking_loss(world.Y, model.decision_function(world.X))
    assert pc.metrics.ranking_loss(world.Y, p) < 0.6 * before
    # The model allows for false tags, so it may doubt one that the features speak against.
    assert p[mixed.tags() & (model.predict_proba(world.X) > 0.3)].min() > 0.95
    assert np.quantile(p[mixed.tags()], 0.02) > 0.95
    for row in range(8):
        np.testing.assert_allclose(model.posterior(world.X[[row]], mixed[[row]])[0], p[row], 1e-4)


def cells(table):
    return set(zip(table["item"], table["label"], strict=True))


def settled(feedback):
    return cells(feedback.to_frame().query("answer in ['tag', 'yes', 'no']"))


def test_suggestions_are_the_likeliest_open_cells(model, world, mixed):
    p, done = model.posterior(world.X, mixed), settled(mixed)
    open_cells = [p[i, j] for i, j in np.ndindex(p.shape) if (i, NAMES[j]) not in done]
    table = model.suggest_tags(world.X, mixed, n=50)
    np.testing.assert_allclose(table["probability"], sorted(open_cells)[::-1][:50])
    assert np.mean([world.Y[i, NAMES.index(name)] for i, name in cells(table)]) > 0.9


def test_suggestions_can_search_for_one_label(model, world, mixed):
    everything = model.suggest_tags(world.X, mixed, n=3000).query("label == 'd'")[:20]
    found = model.suggest_tags(world.X, mixed, n=20, labels=["d"])
    assert found.equals(everything.reset_index(drop=True))


def test_copies_of_a_text_are_asked_about_once_with_the_description():
    texts = ["my card", "a loan", "my card", "my card ", "a loan"]
    model = ranker(encoder="words", label_names=["card", "loan"], descriptions={"loan": "=debt"})
    table = model.fit(texts).next_questions(texts)
    assert cells(table) == {(0, "card"), (0, "loan"), (1, "card"), (1, "loan")}
    assert table["description"].fillna("").tolist() == ["", "", "=debt", "=debt"]
    said = pd.DataFrame({"item": [3, 4], "label": ["card", "loan"], "answer": ["yes", "no"]})
    assert cells(model.next_questions(texts, pc.read_feedback(said))) == {(0, "loan"), (1, "card")}


def test_yeses_that_nobody_asked_for_stay_tags_beside_a_sheets_noes(model, world):
    found = pd.DataFrame(np.argwhere(world.tags[:, :4]), columns=["item", "label"])
    found["label"] = found["label"].map(NAMES.__getitem__)
    asked = model.next_questions(world.X, n=50)
    asked["answer"] = world.Y[asked["item"], asked["label"].map(NAMES.index)]
    yeses, tags = (
        ranker().fit(world.X, pc.read_feedback([found.assign(answer=word), asked]))
        for word in ("yes", "tag")
    )
    np.testing.assert_allclose(yeses.predict_proba(world.new), tags.predict_proba(world.new))
    checks = found.assign(answer=["no"] + ["yes"] * (len(found) - 1))
    assert np.isnan(ranker().fit(world.X, pc.read_feedback([checks, asked])).propensity_).all()


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, tags: ranker(label_names=NAMES).fit(X, pc.Feedback.from_tags(tags)),
        lambda X, tags: pc.PURanker(label_names=NAMES).fit(X, tags),
        lambda X, tags: ranker().fit(
            X, pc.Feedback.from_tags(tags), pd.DataFrame(0, tags.index, NAMES)
        ),
        lambda X, tags: ranker().fit(
            X,
            pc.read_feedback(pc.Feedback.from_tags(tags).to_frame()),
            pd.DataFrame(0, tags.index, NAMES),
        ),
        lambda X, tags: ranker(
            encoder="words", descriptions=dict(zip(NAMES, NAMES, strict=True))
        ).fit(list(map(str, X)), pc.Feedback.from_tags(tags)),
    ],
)
def test_the_fit_is_told_of_a_label_that_nobody_could_tag(world, fit, monkeypatch):
    def stop(problem, feedback, *_):
        raise InterruptedError(feedback.unoffered.tolist())

    monkeypatch.setattr("pro_companion.fitting.default.fit", stop)
    with pytest.raises(InterruptedError, match=r"^\[0\]$"):
        fit(world.X, pd.DataFrame(world.tags[:, 1:], columns=NAMES[1:]))


def test_questions_are_new_and_come_back_filled_in(model, world, mixed, tmp_path):
    table = model.next_questions(world.X, mixed, n=40)
    assert list(table) == ["item", "label", "answer", "key"] and table["answer"].isna().all()
    assert table["label"].is_monotonic_increasing and len(cells(table) - settled(mixed)) == 40
    table.assign(answer=["yes", "no", "", "no"] * 10).to_csv(tmp_path / "a.csv", index=False)
    more = mixed + pc.read_feedback(tmp_path / "a.csv")
    assert len(settled(more)) == len(settled(mixed)) + 30
    everything = model.next_questions(world.X, more, n=10**6)
    assert len(cells(everything) | settled(more)) == 3000 == len(everything) + len(settled(more))


@pytest.mark.parametrize("kind", ["comparisons", "checks"])
def test_random_clickers_are_found_and_discounted(world, kind):
    rng = np.random.default_rng(0)
    people = rng.integers(5, size=(600, 5))
    toss = (people >= 3) & (rng.random((600, 5)) < 0.5)
    if kind == "checks":
        feedback = pc.Feedback.from_answers(np.where(toss, 1 - world.Y, world.Y), people)
    else:
        pairs = np.where(toss[..., None], world.pairs[..., ::-1], world.pairs)
        feedback = pc.Feedback.from_comparisons(pairs, annotators=people)
    model = ranker().fit(world.X, feedback)
    reliability = model.annotators_["reliability"]
    assert reliability[["3", "4"]].max() < 0.25 and reliability[["0", "1", "2"]].min() > 0.85
    assert model.annotators_["answers"].sum() == 3000
    assert np.abs(model.predict_proba(world.new) - world.P).mean() < 0.06


def test_a_saved_model_remembers_its_people(model, world, mixed, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = pc.load_model(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.annotators_, model.annotators_)
    assert (loaded.propensity_ == model.propensity_).all()
    assert (loaded.posterior(world.X, mixed) == model.posterior(world.X, mixed)).all()


def test_cross_validation_takes_feedback(world, mixed):
    assert cross_val_score(ranker(l2=1), world.X, mixed, cv=2).min() > 0.6
    scores = cross_val_predict(
        ranker(l2=1), world.X, params={"feedback": mixed}, cv=2, method="decision_function"
    )
    assert pc.metrics.ranking_loss(world.Y, scores) < 0.12


def test_cross_val_predict_takes_the_faces_arrays(case, world):
    model, weak = case
    weak = weak[:, :3] if weak.ndim == 3 else weak
    scores = cross_val_predict(model, world.X, weak, cv=2, method="decision_function")
    assert pc.metrics.ranking_loss(world.Y, scores) < 0.15


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu", torch.bfloat16)]
)
def test_the_callers_torch_modes_do_not_reach_a_fit(case, world, mode):
    model, weak = case
    expected = model.fit(world.X, weak).decision_function(world.X)
    with mode():
        found = model.fit(torch.tensor(world.X), torch.tensor(weak)).decision_function(world.X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_items_are_matched_by_id_and_strangers_are_named(world):
    ids = [f"p{i}" for i in range(600)]
    X = pd.DataFrame(world.X, ids)
    answers = pd.DataFrame(checks(world.Y, 0.3), ids, NAMES)
    model = ranker(l2=1).fit(X, pc.Feedback.from_answers(answers[::-1]))
    assert loss(model, world) < 0.12
    with pytest.raises(ValueError, match=r"not found: 'p0'"):
        model.fit(X[1:], pc.Feedback.from_answers(answers))
    with pytest.raises(ValueError, match=r"not found: 'p0'.* have no ids"):
        model.fit(world.X, pc.Feedback.from_answers(answers))
    with pytest.raises(ValueError, match=r"labels: 'z' is not among"):
        model.posterior(X, pc.Feedback.from_answers(answers.rename(columns={"a": "z"})))


def test_tags_are_matched_to_label_names_by_name(world):
    frame = pd.DataFrame(world.tags, columns=NAMES)
    model = pc.PURanker(label_names=NAMES, kernel="linear", l2=1).fit(world.X, frame[NAMES[::-1]])
    assert loss(model, world) < 0.12


def test_empty_columns_cost_no_weights(world, tmp_path):
    def spread(X):
        table = scipy.sparse.coo_array(X)
        return scipy.sparse.csr_array((table.data, (table.row, table.col * 999)), (len(X), 2**20))

    ranker().fit(spread(world.X), pc.Feedback.from_tags(world.Y)).save(tmp_path / "model")
    scores = pc.load_model(tmp_path / "model").decision_function(spread(world.new))
    assert (tmp_path / "model").stat().st_size < 30_000
    assert pc.metrics.ranking_loss(world.truth, scores) < 0.12


def test_aiming_at_f1_leaves_fewer_rows_empty_and_scores_higher(model, world):
    def f1(predicted):
        size = predicted.sum(1) + world.truth.sum(1)
        return np.where(size, 2 * (predicted * world.truth).sum(1) / size.clip(1), 1).mean()

    plain, aimed = model.predict(world.new, aim="hamming"), model.predict(world.new, aim="f1")
    assert aimed.any(1).mean() > plain.any(1).mean() and f1(aimed) > f1(plain)


@pytest.mark.parametrize(
    ("settings", "feedback", "message"),
    [
        ({}, np.eye(2), "must be a Feedback"),
        ({}, None, "no answer"),
        ({"propensity": 2}, pc.Feedback.from_tags(np.eye(2)), "propensity must lie in"),
        ({"propensity": [1, 0]}, pc.Feedback.from_tags(np.eye(2)), "propensity is 0 for '1'"),
        ({"propensity": {"0": 1}}, pc.Feedback.from_tags(np.eye(2)), "a value in propensity"),
        ({"propensity": 1, "prior": 0.5}, pc.Feedback.from_tags(np.eye(2)), "not both"),
        (
            {"propensity": 1, "method": "baseline"},
            pc.Feedback.from_tags(np.eye(2)),
            "takes propensity",
        ),
        ({"method": "u-pro"}, pc.Feedback.from_tags(np.eye(2)), "comparisons alone"),
        ({"label_names": "ab"}, pc.Feedback.from_tags(np.eye(2)), "must list"),
    ],
)
def test_bad_feedback_is_refused(settings, feedback, message):
    with pytest.raises(ValueError, match=message):
        pc.LabelRanker(**settings).fit(np.eye(2), feedback)
