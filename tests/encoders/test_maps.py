import numpy as np
import pytest
import scipy.sparse

from pro_companion.encoders import maps

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)) * [1, 2, 0.5, 1] * (RNG.random((300, 4)) < 0.7)


def test_dense_columns_get_equal_weight_and_constant_ones_none():
    Z = maps.standardise(np.c_[X * 1e5 + 7, np.full(300, 0.1)])(np.c_[X * 1e5 + 7, X[:, 0]])
    np.testing.assert_allclose(Z, np.c_[(X - X.mean(0)) / X.std(0) / 2, np.zeros(300)], atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_a_year_among_one_hot_columns_is_centred(container):
    table = np.c_[2000 + X[:, 1], np.eye(30)[np.arange(300) % 30]]
    Z = maps.standardise(container(table))(container(table))
    assert scipy.sparse.issparse(Z) == (container is not np.asarray)
    year = scipy.sparse.csr_array(Z).toarray()[:, 0]
    assert abs(year.mean()) < 1e-6 and year.std() > 0.1 and (Z != 0).sum() == 600


def test_random_features_reproduce_the_kernel():
    linear = maps.standardise(X)
    waves, R = maps.gaussian(X, linear, np.random.default_rng(0))
    Z, features = linear(X), waves(X) @ R
    squares = ((Z[:, None] - Z) ** 2).sum(-1)
    expected = np.exp(-1.5 * squares / np.median(squares[squares > 0]))
    assert np.abs(features @ features.T - expected).mean() < 0.03
