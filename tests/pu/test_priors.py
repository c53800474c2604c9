import numpy as np
import pytest
import scipy.sparse
import torch
from scipy.spatial.distance import cdist

from pro_companion.pu import priors
from pro_companion.pu.deficits import drop_labels


def blobs(n, separation, seed=0):
    rng = np.random.default_rng(seed)
    Y = rng.random((n, 3)) < [0.2, 0.4, 0.6]
    return separation * Y + rng.normal(size=Y.shape), Y, drop_labels(Y, 0.5, random_state=rng)


def plain_pearson(X, s, shared):
    """One label, with a fresh linear solve for every width, penalty and fold."""
    order = torch.randperm(len(X), generator=torch.Generator().manual_seed(0)).numpy()
    anyone = order[: priors.SHARED_CENTRES]
    centres = X[anyone if shared else order[s[order]][: priors.CENTRES]]
    between = cdist(X[anyone], centres)
    median = np.quantile(between[between > 0], 0.5, method="lower")

    def solve(k, s, penalty):
        return np.linalg.solve(k.T @ k / len(k) + penalty * np.eye(k.shape[1]), k[s].mean(0))

    results = []
    for width in priors.WIDTHS:
        k = np.exp(-cdist(X, centres, "sqeuclidean") / (2 * (width * median) ** 2))
        for penalty in priors.PENALTIES:
            held_out = np.zeros(len(X))
            for fold in range(priors.FOLDS):
                test = np.isin(np.arange(len(X)), order[fold :: priors.FOLDS])
                held_out[test] = k[test] @ solve(k[~test], s[~test], penalty)
            r = k @ solve(k, s, penalty)
            score = (held_out**2).mean() / 2 - held_out[s].mean()
            results.append((score, 1 / (2 * r[s].mean() - (r**2).mean())))
    return np.clip(min(results)[1], s.mean(), 1)


def test_naive_is_the_labelled_share():
    assert priors.naive([[1, 0, 0], [1, 1, 0]]).tolist() == [1, 0.5, 0]


@pytest.mark.parametrize("shared", [False, True])
def test_pearson_agrees_with_plain_solves(monkeypatch, shared):
    monkeypatch.setattr(priors, "CENTRES", 20)
    monkeypatch.setattr(priors, "SHARED_CENTRES", 25)
    X, _, tags = blobs(203, 3)
    expected = [plain_pearson(X, s == 1, shared) for s in tags.T]
    np.testing.assert_allclose(priors.pearson(X, tags, shared_centres=shared), expected, rtol=1e-6)


def test_pearson_finds_a_rare_label_that_shared_centres_miss():
    rng = np.random.default_rng(0)
    Y = np.arange(3000)[:, None] % 300 == np.arange(8)
    X = rng.normal(size=Y.shape)
    X[Y.any(1)] = Y[Y.any(1)]  # Each label is one point inside the cloud.
    own = priors.pearson(X, Y).numpy() / Y.mean(0)
    shared = priors.pearson(X, Y, shared_centres=True).numpy() / Y.mean(0)
    assert own.max() < 1.5 and shared.max() > 3


def test_pearson_leaves_a_label_with_few_tags_at_its_share():
    X = np.random.default_rng(0).normal(size=(200, 3))
    few, enough = priors.pearson(X, np.arange(200)[:, None] < [9, 10])
    assert few == 9 / 200 and enough > 1.5 * 10 / 200


def test_pearson_is_the_same_for_sparse_rescaled_and_tensor_features():
    X, _, tags = blobs(200, 3)
    expected = priors.pearson(X, tags)
    for other in scipy.sparse.coo_array(X), 1000 * X + 5, torch.tensor(X, requires_grad=True):
        torch.testing.assert_close(priors.pearson(other, tags, device="cpu"), expected)


def test_the_estimates_are_right_when_classes_are_apart_and_too_high_when_they_overlap():
    X, Y, tags = blobs(3000, 8)
    np.testing.assert_allclose(priors.pearson(X, tags), Y.mean(0), atol=0.03)
    X, Y, tags = blobs(3000, 0.5)
    assert (priors.pearson(X, tags).numpy() > Y.mean(0) + 0.1).all()


@pytest.mark.parametrize("n", [1, 3, 40])
@pytest.mark.parametrize("noise", [0, 1])
def test_labels_given_never_once_or_always(n, noise):
    tags = np.stack([np.zeros(n), np.arange(n) == 0, np.ones(n)], 1)
    result = priors.pearson(noise * np.random.default_rng(0).normal(size=(n, 3)), tags)
    assert result.dtype == torch.float64
    assert result[0] == 0 and 1 / n <= result[1] <= 1 and result[2] == 1


def test_bad_input_is_refused():
    estimate = priors.pearson
    X, _, tags = blobs(20, 1)
    with pytest.raises(ValueError, match=r"must have shape \(20,"):
        estimate(X[1:], tags)
    with pytest.raises(ValueError, match="observed must be coded"):
        estimate(X, 2 * tags)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        estimate(X, tags)


@pytest.mark.parametrize("shared", [False, True])
def test_pearsons_small_factorisations_stay_on_the_host(emulated, monkeypatch, shared):
    devices, eigh = set(), torch.linalg.eigh
    monkeypatch.setattr(torch.linalg, "eigh", lambda H: devices.add(H.device.type) or eigh(H))
    X = torch.randn(200, 3, generator=torch.Generator().manual_seed(0))
    on_gpu = priors.pearson(X.cuda(), (X > 0.5).cuda(), shared_centres=shared)
    assert devices == {"cpu"} and on_gpu.is_cuda and emulated.operators
    torch.testing.assert_close(on_gpu.cpu(), priors.pearson(X, X > 0.5, shared_centres=shared))
