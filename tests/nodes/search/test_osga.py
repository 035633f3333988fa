"""Offspring selection, rule by rule, and DEAP's operators in it."""

import functools
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from deap import base, tools

import optnet
from optnet.testing import check_node
from optnet_nodes.search import OSGA, BinarySpace, Candidates, PermutationSpace, Scores
from optnet_nodes.search.osga import Population, thresholds
from tests.nodes.search.problems import BITS, WEIGHTS, cube, linear, sphere, watched

OPTIMUM = WEIGHTS.clip(max=0).sum()
WITH_DEAP = {
    "crossover": "cxTwoPoint",
    "mutation": {"name": "mutFlipBit", "indpb": 0.1},
    "selection": {"name": "selTournament", "tournsize": 2},
    "population_size": 40,
}


@pytest.mark.parametrize(("factor", "expected"), [(0, [6, 6]), (0.25, [5, 5]), (1, [2, 2])])
def test_threshold_lies_between_the_parents(factor, expected):
    assert thresholds(np.array([2.0, 6]), np.array([6.0, 2]), factor).tolist() == expected


def test_threshold_of_equal_or_failed_parents():
    mothers, fathers = np.array([0.1, np.inf, 1]), np.array([0.1, np.inf, np.inf])
    assert thresholds(mothers, fathers, 0.3).tolist() == [0.1, np.inf, np.inf]


def generation(child_scores, **settings):
    """One generation from ten parents that all score 5, whose children score as given, over and over."""
    made = []

    def breed(rows, mothers, fathers):
        children = np.resize(child_scores, len(made) + len(mothers))[len(made) :, None]
        made.extend(children)
        return children

    search = SimpleNamespace(rng=np.random.default_rng(0), score=lambda rows: rows[:, 0], longest_batch=1000)
    children, pressure = OSGA(**settings).offspring(
        search, breed, Population(np.zeros((10, 1)), np.full(10, 5.0)), 1, 1
    )
    assert pressure == len(made) / 10
    return children, pressure


def test_only_strictly_better_children_succeed():
    children, pressure = generation([5, 5, 9, 4])
    assert children.scores.tolist() == [4] * 10
    assert 4 <= pressure <= 5


def test_lucky_losers_fill_what_the_success_ratio_leaves():
    children, _ = generation([9] * 19 + [4], success_ratio=0.3)
    assert sorted(children.scores) == [4] * 3 + [9] * 7
    assert generation([9], success_ratio=0)[1] == 1


def test_stops_at_the_maximum_selection_pressure():
    assert generation([9] * 19 + [4], max_selection_pressure=7) == (None, 7)
    result, _ = watched(OSGA(max_selection_pressure=12), linear, BITS)
    assert (result.stop_reason, result.history.selection_pressure[-1]) == ("selection-pressure", 12)
    assert [chart.title for chart in result.history.section().blocks] == ["Convergence", "Selection pressure"]


@pytest.mark.parametrize(("schedule", "middle"), [("linear", 0.4), ("quadratic", 0.25), ("square-root", 0.6)])
def test_comparison_factor_follows_its_schedule(schedule, middle):
    node = OSGA(
        comparison_factor=0.2, final_comparison_factor=1, comparison_schedule=schedule, comparison_generations=5
    )
    assert [node.factor_at(generation) for generation in (0, 1, 4, 9)] == pytest.approx([0.2, middle, 1, 1])


@pytest.mark.parametrize(
    ("selection", "mothers", "fathers"),
    [
        ("proportional", [4 / 7, 3 / 7, 0, 0], [4 / 7, 3 / 7, 0, 0]),
        ("gender-specific", [4 / 7, 3 / 7, 0, 0], [1 / 4] * 4),
        ("tournament", [7 / 16, 5 / 16, 3 / 16, 1 / 16], [7 / 16, 5 / 16, 3 / 16, 1 / 16]),
        ("selRoulette", [4 / 7, 3 / 7, 0, 0], [4 / 7, 3 / 7, 0, 0]),
        (tools.selStochasticUniversalSampling, [4 / 7, 3 / 7, 0, 0], [4 / 7, 3 / 7, 0, 0]),
        ("random", [1 / 4] * 4, [1 / 4] * 4),
        (WITH_DEAP["selection"], [7 / 16, 5 / 16, 3 / 16, 1 / 16], [7 / 16, 5 / 16, 3 / 16, 1 / 16]),
    ],
)
def test_selection_draws_parents_with_the_right_chances(selection, mothers, fathers):
    drawn = OSGA(selection=selection).selector(np.array([-1, 0, 3, np.inf]), np.random.default_rng(0))(20_000)
    shares = [np.bincount(parents, minlength=4) / 20_000 for parents in drawn]
    assert np.array(shares) == pytest.approx(np.array([mothers, fathers]), abs=0.012)


@pytest.mark.parametrize(
    ("scores", "shares"), [([2, 2], [0.5, 0.5]), ([2, np.inf], [1, 0]), ([np.inf] * 2, [0.5, 0.5])]
)
def test_proportional_selection_copes_with_ties_and_failures(scores, shares):
    mothers, _ = OSGA().selector(np.array(scores, float), np.random.default_rng(0))(20_000)
    assert np.bincount(mothers, minlength=2) / 20_000 == pytest.approx(shares, abs=0.012)


@pytest.mark.parametrize("elites", [0, 1])
def test_only_an_elite_outlives_its_generation(elites):
    parents = []

    def ageing(mother, father):
        parents.append(min(mother[0], father[0]))
        return ([max(mother[0], father[0]) + 0.01],)

    settings = {"population_size": 10, "success_ratio": 0, "mutation_probability": 0, "selection": "proportional"}
    node = OSGA(**settings, elites=elites, crossover=ageing, max_generations=3)
    watched(node, lambda rows: rows[:, 0], cube(1), starts=[-3])
    assert (-3 in parents[10:]) == bool(elites)


def test_population_shrinks_to_a_small_budget_and_stays_near_the_start():
    start = WEIGHTS < 0
    start[:2] ^= True
    _, batches = watched(OSGA(), linear, BITS, work=1e6, starts=start, budget={"work": 8e7})
    assert max(map(len, batches)) < 15
    assert np.median((np.concatenate(batches)[:12] ^ start).sum(axis=1)) <= 2


def test_a_small_budget_goes_further_when_parents_compete():
    def median_score(node):
        return np.median(
            [watched(node, sphere, cube(3), seed, budget={"evaluations": 200})[0].score for seed in range(9)]
        )

    assert median_score(OSGA()) < median_score(OSGA(small_budget=0)) / 3


@pytest.mark.parametrize("crossover", ["uniform", "one-point", "two-point"])
@pytest.mark.parametrize("mutation", ["flip", "add-drop-swap"])
def test_built_in_operators_solve_a_linear_problem(crossover, mutation):
    assert watched(OSGA(crossover=crossover, mutation=mutation), linear, BITS)[0].score == pytest.approx(OPTIMUM)


class Weighted(optnet.Node):
    """Scores candidates by a weighted sum."""

    @optnet.serves
    def evaluate(self, candidates: Candidates) -> Scores:
        return Scores(values=linear(candidates.values))


def test_deap_operators_work_by_name_and_survive_yaml():
    assert check_node(OSGA(**WITH_DEAP).connect(evaluate=Weighted()), space=BITS).score == pytest.approx(OPTIMUM)


def test_deap_arguments_come_from_dotted_names():
    node = OSGA().replace({"mutation": "mutFlipBit", "mutation.indpb": 0.1})
    plain = OSGA(mutation=WITH_DEAP["mutation"])
    assert watched(node, linear, BITS)[0].to_json() == watched(plain, linear, BITS)[0].to_json()


def test_deap_operators_work_as_callables_on_every_space():
    node = OSGA(crossover=tools.cxPartialyMatched, mutation=lambda order: tools.mutShuffleIndexes(order, 0.2))
    result, _ = watched(node.replace({"population_size": 30}), linear, PermutationSpace(size=6))
    assert result.score == pytest.approx(np.sort(WEIGHTS[:6]) @ np.arange(6)[::-1])
    node = OSGA(crossover={"name": "cxBlend", "alpha": 0.5}, max_generations=10)
    assert watched(node, sphere, cube(2))[0].score < 1e-4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"crossover": "cxTwoPoints_"}, "did you mean 'cxTwoPoint"),
        ({"crossover": "os.system"}, "unknown crossover"),
        ({"mutation": "mutFlipBit"}, "indpb"),
        ({"selection": "turnament"}, "did you mean 'tournament'"),
        ({"crossover": "uniform"}, "does not suit a PermutationSpace; use order"),
        ({"crossover": "cxOnePoint"}, "does not suit permutations"),
        ({"mutation": lambda order: order}, "must return a tuple of candidates"),
    ],
)
def test_a_wrong_operator_is_named(settings, message):
    with pytest.raises(optnet.InputError, match=message):
        watched(OSGA(**settings), linear, PermutationSpace(size=7))


def test_deap_is_fenced_against_threads_and_nested_searches():
    inner = OSGA(**WITH_DEAP | {"population_size": 4}, max_generations=1).connect(evaluate=Weighted())

    def nesting(rows):
        request = inner.served_ports()["search"].request(space=BinarySpace(size=8))
        return linear(rows) + inner.search(request).score

    def run(seed):
        return watched(OSGA(**WITH_DEAP, max_generations=6), nesting, BITS, seed)[0].to_json()

    random.seed(5)
    np.random.seed(5)
    alone = [run(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == alone
    assert alone[0] != alone[1]
    assert (random.random(), np.random.random()) == (random.Random(5).random(), np.random.RandomState(5).random())


def test_other_draws_from_the_global_generator_do_not_change_a_result():
    toolbox = base.Toolbox()
    toolbox.register("mutate", functools.partial(tools.mutFlipBit, indpb=0.1))
    node = OSGA(**WITH_DEAP | {"mutation": toolbox.mutate}, max_generations=3)

    def meddle(frame, event, argument):  # as another thread would, between any two calls inside DEAP
        if "deap" in frame.f_code.co_filename:
            draws.append(random.random())

    def evaluate(candidates: Candidates) -> Scores:
        sys.setprofile(meddle if meddling else None)
        return Scores(values=linear(candidates.values))

    results, draws = [], []
    try:
        for meddling in False, True:  # noqa: B007
            results.append(optnet.run(node.connect(evaluate=evaluate), space=BITS, seed=0, jobs=1).to_json())
    finally:
        sys.setprofile(None)
    assert results[0] == results[1] and len(set(draws)) == len(draws) > 100


def test_a_decorated_operator_keeps_its_decorator():
    @functools.wraps(tools.mutFlipBit)
    def cleared(individual):
        return ([False] * len(individual),)

    _, batches = watched(OSGA(mutation=cleared, mutation_probability=1, max_generations=1), linear, BITS)
    assert not batches[-1].any()


def test_a_space_smaller_than_a_stagnation_is_tried_whole():
    result, batches = watched(OSGA(), linear, BinarySpace(size=8), budget={"stagnation": 300})
    assert (result.stop_reason, result.evaluations) == ("exhausted", 256)
    assert result.score == pytest.approx(WEIGHTS[:8].clip(max=0).sum()) and len(batches) <= 9
