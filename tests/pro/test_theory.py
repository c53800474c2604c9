import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pro_companion import exact, surrogates
from pro_companion.methods import PRO_METHODS
from pro_companion.pro import theory
from pro_companion.pro.annotators import sample_comparisons
from pro_companion.pro.losses import unweighted, weighted

seeds = st.integers(0, 10**6)
worlds = st.builds(exact.World.random, st.integers(2, 3), st.integers(2, 4), seeds)
symmetric = st.sampled_from(theory.SYMMETRIC)
any_surrogate = st.sampled_from(list(surrogates.SURROGATES))
RULES = [lambda world: 0.5, lambda world: 0.2, theory.proportional_rule, theory.posterior_rule]


def close(a, b):
    return (torch.as_tensor(a) - b).abs().max() < exact.TOLERANCE


def order(scores):
    return scores.argsort(descending=True).tolist()


@given(worlds, st.floats(0, 1), any_surrogate)
def test_calibrated_risk_is_eq_6_by_a_plain_loop(world, rho, name):
    f, phi, total = world.scorers(1)[0], surrogates.get(name), 0
    cells = [(x, y, world.joint[x, i]) for x in range(len(f)) for i, y in enumerate(world.sets)]
    for j, k in itertools.permutations(range(world.n_labels), 2):
        tie = rho if j < k else 1 - rho
        beats = sum(p * (tie if y[j] == y[k] else y[j]) for _, y, p in cells)
        total += sum(p * phi(f[x, j] - f[x, k]) for x, y, p in cells if y[j] > y[k]) / beats
    assert close(theory.risk(theory.calibrated(world, rho), f, name), total)


@given(worlds, st.sampled_from(RULES), any_surrogate)
def test_error_terms_are_the_differences_of_the_risks(world, rule, name):
    rho, f = rule(world), world.scorers(1)[0]
    people, C = world.compared(rho), theory.risk(theory.calibrated(world, rho), f, name)
    naive_error = sum(theory.error(world, f, name, rho, weighted=False))
    assert close(people.expect(unweighted, f, name) - world.risk(f, name), naive_error)
    weighted_error = sum(theory.error(world, f, name, rho, weighted=True))
    assert close(people.expect(weighted, f, name) - C, weighted_error)


@given(worlds, symmetric)
def test_a_fair_coin_makes_the_naive_risk_exact_and_a_bent_one_does_not(world, name):
    f = world.scorers(1)[0]
    constant = theory.ties(world).triu().sum() / 2
    assert close(world.compared().expect(unweighted, f, name) - world.risk(f, name), constant)
    tilt = (theory.ties(world).triu() * (exact.pair_costs(f, name) - 0.5)).sum()
    bent = world.compared(0.8).expect(unweighted, f, name)
    assert close(bent - world.risk(f, name), constant + 0.6 * tilt)


@given(worlds, symmetric)
def test_theorem_1_holds_with_its_constant_under_the_proportional_rule(world, name):
    rho, f = theory.proportional_rule(world), world.scorers(1)[0]
    C = theory.risk(theory.calibrated(world, rho), f, name)
    assert close(world.compared(rho).expect(weighted, f, name) - C, theory.ties(world).triu().sum())


def test_theorem_1_needs_both_answers_to_be_possible():
    nested = exact.World.independent([[1.0, 0.8], [1.0, 0.1]])
    rho = theory.proportional_rule(nested)
    people, C = nested.compared(rho), theory.calibrated(nested, rho)
    gap = exact.spread(
        lambda f: people.expect(weighted, f, "zero-one") - theory.risk(C, f), nested.scorers()
    )
    assert gap == pytest.approx(0.45)


@given(worlds, symmetric)
def test_fair_coin_error_is_the_difference_of_the_risks(world, name):
    f = world.scorers(1)[0]
    C = theory.risk(theory.calibrated(world), f, name)
    W = world.compared().expect(weighted, f, name)
    assert close(W - C, theory.fair_coin_error(world, f, name))


def test_fair_coin_error_is_zero_without_ties():
    certain = exact.World.independent([[1.0, 0.0]])
    assert theory.fair_coin_error(certain, certain.posterior, "sigmoid") == 0


@given(worlds, st.sampled_from(RULES[:3]))
def test_lemma_1_in_both_readings(world, rule):
    rho = rule(world)
    density = theory.table_of(world.compared(rho), weighted)[:, 0, 1]
    share = (rho * theory.weights(world, rho))[0, 1]
    untied, tied = theory.calibrated(world, rho)[:, 0, 1], theory.ties(world)[:, 0, 1]
    assert close(density, untied + share * tied)
    assert close(density, untied + tied) == (rule is theory.proportional_rule)


@given(worlds)
def test_what_each_minimiser_ranks_by(world):
    fair, p = world.compared(), world.posterior
    U, W = theory.table_of(fair, unweighted), theory.table_of(fair, weighted)
    informed = theory.table_of(world.compared(theory.posterior_rule(world)), unweighted)
    assert order(theory.minimiser(U)) == order(theory.minimiser(informed)) == order(p)
    assert order(theory.minimiser(U, "logistic")) == order(p)
    assert order(theory.minimiser(W)) == order(p - world.prior)


@given(worlds, symmetric)
def test_excess_ranking_risk_is_at_most_twice_the_symmetric_excess(world, name):
    U = theory.table_of(world.compared(), unweighted)
    for f in [*world.scorers(4), -1e-6 * world.posterior]:
        lost = world.risk(f) - world.risk(world.posterior)
        assert close(theory.excess(U, f), lost)
        assert lost <= 2 * theory.excess(U, f, name) + exact.TOLERANCE


@given(worlds)
def test_excess_ranking_risk_is_bounded_by_the_root_of_the_logistic_excess(world):
    U, q = theory.table_of(world.compared(), unweighted), world.n_labels
    for f in [*world.scorers(2), -1e-6 * world.posterior]:
        assert theory.excess(U, f) ** 2 <= q * (q - 1) * theory.excess(U, f, "logistic")


@given(seeds, st.sampled_from(["sigmoid", "ramp"]))
def test_sigmoid_and_ramp_are_consistent_for_any_table(seed, name):
    generator = torch.Generator().manual_seed(seed)
    table = torch.randn(2, 3, 3, generator=generator, dtype=torch.float64)
    assert close(theory.excess(table, 100 * theory.minimiser(table, name), name), 0)
    for f in torch.randn(10, 2, 3, generator=generator, dtype=torch.float64):
        assert theory.excess(table, f) <= 6 * theory.excess(table, f, name) + exact.TOLERANCE


@given(worlds, st.sampled_from(["hinge", "logistic"]))
def test_no_nearby_scorer_beats_a_convex_minimiser(world, name):
    table = theory.table_of(world.compared(), weighted)
    nearby = theory.minimiser(table, name) + 1e-4 * world.scorers()
    assert theory.excess(table, nearby, name).min() > -exact.TOLERANCE


def test_the_hinge_ties_labels():
    U = theory.table_of(exact.World.independent([[0.5, 0.3, 0.2]]).compared(), unweighted)
    assert close(theory.minimiser(U, "hinge"), torch.tensor([[0.0, -1.0, -1.0]]))


@given(st.builds(exact.World.random, st.just(2), st.just(3), seeds), st.integers(1, 3))
def test_asking_k_pairs_scales_every_expectation(world, K):
    f = world.scorers(1)[0]
    for method in (weighted, unweighted):
        every_pair = world.compared().expect(method, f, "hinge")
        assert close(theory.asked(world, K).expect(method, f, "hinge"), K / 3 * every_pair)


def test_asked_is_the_distribution_of_the_simulated_annotator():
    def key(answers):
        return frozenset(map(tuple, answers))

    drawn = Counter(map(key, sample_comparisons([[1, 1, 0]] * 6000, 2, random_state=0).tolist()))
    data = theory.asked(exact.World.independent([[1.0, 1.0, 0.0]]), 2).data
    chances = dict(zip(map(key, data.labels.tolist()), data.mass.tolist(), strict=True))
    assert {k: count / 6000 for k, count in drawn.items()} == pytest.approx(chances, abs=0.02)


@pytest.mark.parametrize("name", PRO_METHODS)
def test_estimates_are_the_mean_training_loss_of_the_sample(name):
    world, method = exact.photos(), PRO_METHODS[name]
    sample = theory.asked(world, 2).sample(40, np.random.default_rng(0))
    data, scorers = sample.data, world.scorers(3)
    rows = torch.repeat_interleave((data.mass * 40).round().long())
    assert len(rows) == 40
    objective = method(type(data)(data.labels[rows], 3, truth=data.truth[rows]))
    means = torch.stack([objective(f[sample.points[rows]]).mean() for f in scorers])
    assert close(theory.estimates(sample, method, scorers), means)


def test_estimated_weights_are_biased_only_by_answers_never_seen():
    world = exact.World.independent([[1.0, 0.7, 0.0]])
    people, f = theory.asked(world, 1), world.scorers(1)[0]
    mass, mean = people.data.mass, 0
    for rows in map(torch.tensor, itertools.product(range(len(mass)), repeat=2)):
        shares = rows.bincount(minlength=len(mass)).double() / 2
        sample = replace(people, data=replace(people.data, mass=shares))
        mean += mass[rows].prod() * sample.expect(weighted, f, "sigmoid")
    chance = theory.table_of(world.compared(), unweighted).sum(0)
    kept = 1 - chance.T * (1 - chance / 3)
    assert close(mean, theory.risk(theory.table_of(people, weighted) * kept, f, "sigmoid"))


def test_refusals():
    with pytest.raises(ValueError, match="from 1 to 3"):
        theory.asked(exact.photos(), 4)
    with pytest.raises(ValueError, match="fewer labels"):
        theory.asked(exact.World.random(2, 8, 0), 14)
    with pytest.raises(ValueError, match="not 'exponential'"):
        theory.minimiser(exact.photos().pair_mass(1, 0), "exponential")
