import numpy as np
import pytest
import scipy.sparse
import torch
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import average_precision_score

from pro_companion.encoders.features import Features
from pro_companion.experiments.rivals import search, single_positive, solver
from pro_companion.experiments.rivals.calibration import Calibration
from pro_companion.fitting import design
from pro_companion.objective import Objective

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)) * [1, 2, 0.5, 1] * (RNG.random((300, 4)) < 0.7)
Y = RNG.random((300, 2)) < expit(X @ RNG.normal(size=(4, 2)) - 1)


def assume_negative(tags):
    return Objective(
        lambda f, s, surrogate: single_positive.assume_negative(f, s, 1), "log", (tags,)
    )


def plain_fit(used, l2):
    """One fold, with the prior written out as a matrix."""
    Z = X - X.mean(0)
    variances, basis = np.linalg.eigh(Z.T @ Z / len(Z))
    precision = l2 * (variances**1.5).sum() * basis / np.sqrt(variances) @ basis.T

    def loss(theta):
        w, b = np.split(theta.reshape(5, 2), [4])
        f = Z[used] @ w + b
        prior = np.trace(w.T @ precision @ w) + 0.25 * ((b - b.mean()) ** 2).sum()
        return (np.logaddexp(0, f) - Y[used] * f).sum() + prior / 2

    return minimize(loss, np.zeros(10)).x.reshape(5, 2)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_each_fold_reaches_its_own_minimum(container, monkeypatch):
    monkeypatch.setattr(design, "BLOCK", 1)
    monkeypatch.setattr(solver, "TOLERANCE", 1e-12)
    monkeypatch.setattr(solver, "MAX_ITER", 100)
    used = np.arange(300)[:, None] % 3 != np.arange(3)
    objective = assume_negative(torch.tensor(Y).double())
    fit = solver.Solver(Features(container(X), "cpu"), objective, 2, 3)
    theta = fit.minimise(fit.start, torch.tensor(used), 2.0)
    for fold in range(3):
        np.testing.assert_allclose(theta[:, fold], plain_fit(used[:, fold], 2.0), atol=1e-4)


@pytest.mark.parametrize(("lowest", "reached"), [(-4, -4), (0, 0), (2, 2), (20, search.REACH)])
def test_a_walk_ends_at_the_least_loss_in_its_reach(lowest, reached):
    def trial(l2, last):
        steps = round(np.log(l2) / np.log(search.STEP))
        return abs(steps - lowest), steps

    assert search.walk(trial, 1.0)[1] == reached


def test_the_single_positive_losses_follow_their_authors_formulas():
    f = torch.tensor(X[:30])
    tags = torch.tensor(np.random.default_rng(0).random((30, 4)) < 0.3)
    s = tags.double()
    p = f.sigmoid()
    shifted = (f - 1).sigmoid()
    negative = -(1 - p).log()
    kept = negative < negative[~tags].sort(descending=True).values[11]  # A tenth of 120 go.
    for found, tagged, untagged in [
        (single_positive.assume_negative(f, s, 1 / 3), -p.log(), negative / 3),
        (
            single_positive.entropy(f, s, 0.1),
            -p.log(),
            -0.1 * torch.distributions.Bernoulli(p).entropy(),
        ),
        (single_positive.hill(f, s, 1), -((1 - shifted) ** 2) * shifted.log(), (1.5 - p) * p**2),
        (single_positive.large_loss(f, s, 0.1), -p.log(), negative * kept),
    ]:
        np.testing.assert_allclose(found, torch.where(tags, tagged, untagged).sum(1), atol=1e-9)


def test_in_role_each_half_learns_from_the_other_and_not_through_it():
    f = torch.tensor(X[:30], requires_grad=True)
    table = torch.tensor(X[30:60])
    s = (table > 1).double()
    single_positive.role(f, s, table, 1.5).sum().backward()
    p = f.detach().sigmoid()
    count = 2 * (p.sum(1).mean() - 1.5) * p * (1 - p) / 4
    np.testing.assert_allclose(2 * f.grad, s * (p - 1) + p - table.sigmoid() + count, atol=1e-9)


def test_rivals_are_tuned_by_scikit_learns_map():
    scores = RNG.normal(size=Y.shape) + Y
    found = single_positive.tags_map(
        torch.tensor(Y).double(), torch.arange(300), torch.tensor(scores)
    )
    assert -found == pytest.approx(average_precision_score(Y, scores))


def test_calibration_undoes_shrinkage_and_a_shift():
    generator = torch.Generator().manual_seed(0)
    true = 2 * torch.randn(5000, 3, generator=generator) - 1
    objective = assume_negative(true.sigmoid().bernoulli(generator=generator))
    shrunk = true / torch.tensor([2, 2.5, 3]) + 1
    calibration = Calibration(shrunk, by_label=True)
    calibration.fit(lambda f: objective(f).sum())
    assert (calibration.stretch(shrunk) + calibration.shift - true).abs().mean() < 0.15
