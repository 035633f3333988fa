"""Each method against a closed form, brute force or DEAP."""

import itertools

import numpy as np
import pytest
from deap import tools

import optnet
from optnet_nodes.search import (
    CMAES,
    NSGA2,
    OSGA,
    BinarySpace,
    BoxSpace,
    Candidates,
    Exhaustive,
    Flips,
    Optuna,
    PermutationSpace,
    RandomSearch,
    Scores,
    SearchRequest,
    Stepwise,
)
from optnet_nodes.search.deap_bridge import individuals
from optnet_nodes.search.nsga2 import survivors
from tests.nodes.search.problems import BITS, GRID, WEIGHTS, cube, linear, rosenbrock, sphere, watched

learners = pytest.mark.parametrize("method", [OSGA, Stepwise, CMAES, NSGA2])


@learners
@pytest.mark.parametrize("most", [None, 3])
def test_finds_the_best_subset(method, most):
    result, _ = watched(method(), linear, BinarySpace(size=24, max_ones=most))
    assert result.score == pytest.approx(np.sort(WEIGHTS).clip(max=0)[:most].sum())


@learners
def test_finds_the_best_of_a_mixed_space(method):
    assert watched(method(), sphere, GRID)[0].best.tolist() == [0, 0, 3, 1.5]


@pytest.mark.parametrize("method", [OSGA, Stepwise, NSGA2])
def test_finds_the_best_order(method):
    result, _ = watched(method(), linear, PermutationSpace(size=8))
    assert result.score == pytest.approx(np.sort(WEIGHTS[:8]) @ np.arange(8)[::-1])


@learners
def test_reaches_an_optimum_on_the_bounds_exactly(method):
    assert (watched(method(), linear, cube(3))[0].best == -3 * np.sign(WEIGHTS[:3])).all()


@pytest.mark.parametrize("method", [OSGA, Stepwise, CMAES])
def test_follows_a_curved_valley(method):
    assert watched(method(), rosenbrock, cube(3))[0].best == pytest.approx(np.ones(3), abs=1e-3)


def test_exhaustive_tries_everything_small_subsets_first():
    result, batches = watched(Exhaustive(), linear, BinarySpace(size=9, max_ones=4), budget={"stagnation": 1})
    sizes = np.concatenate(batches).sum(axis=1)
    assert np.bincount(sizes).tolist() == [1, 9, 36, 84, 126]
    assert (np.diff(sizes) >= 0).all()
    assert (result.stop_reason, result.warnings) == ("exhausted", ())


@pytest.mark.parametrize(
    ("node", "space", "message"),
    [
        (Exhaustive(), cube(1), "real dimension"),
        (Exhaustive(), BinarySpace(size=5000), "more than 1,000,000,000"),
        (CMAES(), cube(301), "at most 300"),
    ],
)
def test_refuses_a_space_beyond_the_method(node, space, message):
    with pytest.raises(optnet.InputError, match=message):
        watched(node, linear, space)


def test_random_search_has_an_end_of_its_own():
    assert watched(RandomSearch(), sphere, cube(2))[0].evaluations == 10_000
    assert watched(RandomSearch(), linear, BinarySpace(size=24, typical_ones=1e-9))[0].stop_reason == "converged"


def test_optuna_beats_random_search_and_prints_nothing(capfd):
    def mean_score(node):
        return np.mean([watched(node, sphere, cube(2), seed, budget={"evaluations": 50})[0].score for seed in range(4)])

    assert mean_score(Optuna(batch_size=2)) < mean_score(RandomSearch()) / 2
    assert tuple(capfd.readouterr()) == ("", "")


def test_cmaes_restarts_escape_local_optima():
    def rastrigin(rows):
        return (rows**2 + 10 - 10 * np.cos(2 * np.pi * rows)).sum(axis=1)

    space = BoxSpace(low=[-3] * 3, high=[7] * 3)
    assert watched(CMAES(restarts=0), rastrigin, space)[0].score > 0.5
    assert watched(CMAES(restarts=6), rastrigin, space)[0].score < 1e-9


COUPLINGS = np.random.default_rng(3).normal(size=(14, 14))


def quadratic(rows):
    return ((rows @ COUPLINGS) * rows).sum(axis=1)


@pytest.mark.parametrize("most", [3, 14])
def test_stepwise_ends_where_no_add_drop_or_swap_helps(most):
    result, _ = watched(Stepwise(), quadratic, BinarySpace(size=14, max_ones=most))
    rows = np.array(list(itertools.product([False, True], repeat=14)))
    near = ((rows & ~result.best).sum(axis=1) <= 1) & ((~rows & result.best).sum(axis=1) <= 1)
    assert result.score == pytest.approx(quadratic(rows[near & (rows.sum(axis=1) <= most)]).min())


def test_stepwise_needs_swaps_at_the_cap():
    request = {"space": BinarySpace(size=24, max_ones=1), "starts": np.arange(24) == np.argsort(WEIGHTS)[1]}
    assert watched(Stepwise(), linear, **request)[0].score == WEIGHTS.min()
    assert watched(Stepwise(swaps=False), linear, **request)[0].score == np.sort(WEIGHTS)[1]


def test_stepwise_restarts_reach_the_optimum():
    space = BinarySpace(size=14)
    best = watched(Exhaustive(), quadratic, space)[0].score
    assert watched(Stepwise(restarts=20), quadratic, space)[0].score == pytest.approx(best)


def test_stepwise_takes_several_steps_on_a_small_budget():
    assert watched(Stepwise(), linear, BITS, budget={"evaluations": 24})[0].best.sum() >= 3


def test_stepwise_sends_flips_where_they_are_served():
    dense_rows = []

    class Sparse(optnet.Node):
        @optnet.serves
        def evaluate(self, candidates: Candidates) -> Scores:
            dense_rows.extend(candidates.values)
            return Scores(values=quadratic(candidates.values))

        @optnet.serves
        def evaluate_flips(self, flips: Flips) -> Scores:
            return Scores(values=quadratic(flips.dense().values))

    space = BinarySpace(size=14)
    sparse = optnet.run(Stepwise().connect(evaluate=Sparse()), SearchRequest(space=space), seed=0, jobs=1)
    assert sparse.to_json() == watched(Stepwise(), quadratic, space)[0].to_json()
    assert len(dense_rows) == 1


@pytest.mark.parametrize("objectives", [2, 3])
def test_nsga2_keeps_the_survivors_that_deap_keeps(objectives):
    points = np.random.default_rng(objectives).random((120, objectives))
    assert set(survivors(points, 60).tolist()) == {member[0] for member in tools.selNSGA2(individuals(points), 60)}


def test_nsga2_spreads_along_the_front_of_zdt1():
    def zdt1(rows):
        distance = 1 + 9 * rows[:, 1:].mean(axis=1)
        return np.column_stack((rows[:, 0], distance - np.sqrt(rows[:, 0] * distance)))

    node = NSGA2(budget={"stagnation": 500})
    first, second = node.minimize(zdt1, BoxSpace(low=[0] * 8, high=[1] * 8), vectorized=True, seed=0).front.objectives.T
    assert np.abs(second - (1 - np.sqrt(first))).mean() < 1e-3
    assert np.diff([0, *first, 1]).max() < 0.02


def test_nsga2_finds_the_best_subset_of_each_size():
    result = NSGA2().minimize(lambda bits: (bits @ WEIGHTS, bits.sum()), BITS, seed=0, jobs=1)
    assert result.front.scores[::-1] == pytest.approx(np.cumsum([0, *np.sort(WEIGHTS[WEIGHTS < 0])]))
