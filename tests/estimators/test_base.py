import pickle

import datasets
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from PIL import Image
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import pro_companion as pc
from pro_companion.datasets.base import Dataset


def scores(model, X, weak, new):
    return clone(model).fit(X, weak).decision_function(new)


@pytest.mark.parametrize("ranker", [pc.LabelRanker, pc.PRORanker, pc.PURanker])
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimators_unfitted",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_checks_that_need_no_ordinary_target(ranker, check):
    getattr(estimator_checks, check)(ranker.__name__, ranker())


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        np.ndarray.tolist,
        lambda X: pd.Series(list(X)),
        lambda X: datasets.Dataset.from_dict({"vector": X}),
        np.asfortranarray,
        scipy.sparse.coo_matrix,
        lambda X: torch.tensor(X, requires_grad=True),
        lambda X: torch.tensor(X).to_sparse(),
        lambda X: X * [1e-9, 1, 1e9, -3] + [0, 1e6, 0, 0],
    ],
)
def test_neither_container_nor_scale_matters(case, world, convert):
    model, weak = case
    expected = scores(model, world.X, weak, world.new)
    found = scores(model, convert(world.X), weak, convert(world.new))
    np.testing.assert_allclose(found, expected, atol=0.05, rtol=0.02)


@pytest.mark.parametrize("named", [False, True])
def test_sparse_features_stay_sparse(case, named, monkeypatch):
    model, weak = case
    if named:
        model.set_params(method="sigmoid" if weak.ndim == 3 else "method-3", max_iter=3)
    X = scipy.sparse.csr_array(scipy.sparse.random(600, 300, density=0.05, random_state=0))
    expected = scores(model, X.toarray(), weak, X.toarray())
    to_array = scipy.sparse._compressed._cs_matrix.toarray

    def only_the_tags(matrix, *args, **kwargs):
        assert matrix.shape[1] < X.shape[1]
        return to_array(matrix, *args, **kwargs)

    monkeypatch.setattr(scipy.sparse._compressed._cs_matrix, "toarray", only_the_tags)
    monkeypatch.setattr(scipy.sparse._base._spbase, "toarray", None)
    found = scores(model, X, weak, X)
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > (0.9 if named else 0.999)


def test_a_seed_fixes_a_cpus_result_and_inputs_are_left_alone(case, world):
    model, weak = case
    X, labels = world.X.copy(), weak.copy()
    X.flags.writeable = labels.flags.writeable = False
    model.set_params(kernel="auto", l2=None, device="cpu")  # A GPU adds in no fixed order.
    first = model.fit(X, labels).decision_function(world.new)
    assert (first == model.fit(X, labels).decision_function(world.new)).all()
    assert (first == pickle.loads(pickle.dumps(model)).decision_function(world.new)).all()
    assert (X == world.X).all() and (labels == weak).all()


def test_grid_search_over_a_pipeline_prefers_the_sane_penalty(case, world):
    model, weak = case
    name = f"{type(model).__name__.lower()}__l2"
    search = GridSearchCV(make_pipeline(StandardScaler(), model), {name: [1e9, 1.0]}, cv=2)
    assert search.fit(world.X, weak).best_params_ == {name: 1.0}
    assert search.predict(world.new).shape == (2000, 5)


def test_predictions_follow_the_scores(case, world):
    model, weak = case
    model.set_params(label_names=list("abcde")).fit(world.X, weak)
    p = model.predict_proba(world.new)
    assert (model.predict(world.new, aim="hamming") == (p > 0.5)).all()
    assert (model.set_params(top_k=2).predict(world.new).sum(1) == 2).all()
    f = model.decision_function(world.new[:1])[0]
    by_score = sorted("abcde", key=lambda name: -f["abcde".index(name)])
    assert model.rank_labels(world.new[:1]) == [by_score]
    assert model.rank_labels(world.new[:1], 2) == [by_score[:2]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "best"}, "method must be"),
        ({"kernel": "rbf"}, "kernel must be"),
        ({"l2": 0}, "l2 must be"),
        ({"top_k": 0}, "top_k must be"),
        ({"max_iter": 1.5}, "max_iter must be"),
        ({"device": "tpu9"}, "device must be"),
        ({"label_names": list("abc")}, "5 labels, but 3"),
        ({"label_names": list("abcda")}, "Repeated: 'a'"),
    ],
)
def test_bad_settings_are_named(case, world, settings, message):
    model, weak = case
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(world.X, weak)


def test_bad_features_are_refused_and_an_earlier_fit_survives(case, world):
    model, weak = case
    with pytest.raises(NotFittedError):
        model.predict(world.X)
    frame = pd.DataFrame(world.X, columns=list("wxyz"))
    before = model.fit(frame, weak).decision_function(frame)
    for X, message in [
        (np.where(world.X > 2, np.nan, world.X), "NaN"),
        (world.X[:10, :2], "X has 10 rows but the feedback has 600"),
        (scipy.sparse.csr_array((600, 10**9)), "the limit is"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, weak)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("zyxw")])
    assert (model.decision_function(frame) == before).all()


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.zeros((4, 2)), scipy.sparse.csr_array((7, 5))])
def test_features_that_say_nothing_leave_the_labels_own_order(X):
    n = X.shape[0]
    assert pc.PRORanker().fit(X, [[(1, 0)]] * n).rank_labels(X)[0] == ["1", "0"]
    assert pc.PURanker().fit(X, [[0, 1]] * n).rank_labels(X)[0] == ["1", "0"]


def test_the_kernel_is_chosen_when_no_line_will_do():
    X = np.random.default_rng(0).normal(size=(500, 2))
    Y = np.c_[X[:, 0] * X[:, 1] > 0, X[:, 0] * X[:, 1] < 0]
    model = pc.PURanker(random_state=0).fit(X[:400], Y[:400])
    assert model.kernel_ == "gaussian"
    assert pc.metrics.ranking_loss(Y[400:], model.decision_function(X[400:])) < 0.15


def test_common_slips_are_told_their_remedy(tmp_path):
    (tmp_path / "answers.csv").write_text("item,winner,loser\na,sky,sun\nb,sun,sky\n")
    table, X = pc.read_comparisons(tmp_path / "answers.csv"), np.eye(2)
    holed = np.array([[0, 1], [np.nan, 0]])
    for features, answers, remedy in [
        (X, table, r"table\.comparisons"),
        (Dataset(X, X, table.label_names), table.comparisons, r"data\.X"),
        ([Image.new("L", (2, 2))] * 2, table.comparisons, "paths of photographs"),
        (holed, table.comparisons, r"X\[1, 0\] is NaN.*SimpleImputer"),
        (scipy.sparse.csr_array(holed), table.comparisons, r"X\[1, 0\] is NaN"),
    ]:
        with pytest.raises(ValueError, match=remedy):
            pc.PRORanker().fit(features, answers)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_coefficients_are_in_the_units_of_the_input(case, world, form):
    model, weak = case
    X = form(np.c_[world.X * [1e-3, 1, 50, -3] + [0, 7, 0, 2], np.zeros((600, 20))])
    z = X @ model.fit(X, weak).coef_.T + model.intercept_
    assert model.link_ == "probit"
    np.testing.assert_allclose(ndtr(z), model.predict_proba(X), atol=1e-4)
    model.set_params(method="sigmoid" if weak.ndim == 3 else "method-3", max_iter=3).fit(X, weak)
    np.testing.assert_allclose(
        X @ model.coef_.T + model.intercept_, model.decision_function(X), atol=1e-4
    )
    assert not hasattr(model.set_params(kernel="gaussian").fit(X, weak), "coef_")


def test_a_face_has_the_rankers_methods(case, world):
    model, weak = case
    make = pc.Feedback.from_comparisons if weak.ndim == 3 else pc.Feedback.from_tags
    one = pc.LabelRanker(kernel="linear", l2=1.0, random_state=0).fit(world.X, make(weak))
    model.fit(world.X, weak)
    assert (model.posterior(world.X, weak) == one.posterior(world.X, make(weak))).all()
    assert model.suggest_tags(world.X, weak).equals(one.suggest_tags(world.X, make(weak)))
    assert model.report(world.new).equals(one.report(world.new))


def test_classes_are_the_labels_and_a_refit_forgets_the_prior(world):
    model = pc.PRORanker(kernel="linear", l2=1).fit(world.X, world.pairs[:, :2])
    assert model.classes_.tolist() == [0, 1, 2, 3, 4] and len(model.prior_) == 5
    model.set_params(method="u-pro", max_iter=1).fit(world.X, world.pairs)
    assert not hasattr(model, "prior_")
