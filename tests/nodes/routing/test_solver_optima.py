"""The router's answers against brute force, linear programs and published optima."""

import csv
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from optnet_nodes.delay import MM1Delay
from optnet_nodes.topologies import read_problem
from tests.benchmarks.routing_problems import TRAFFIC_OPTIMA, planted_problem, random_problem, road_problem
from tests.nodes.routing.cases import assert_valid, best_on, incidence, route

SEEDS = st.integers(0, 10_000)


def limited(problem, **limits):
    count = len(problem.demands.source)
    return problem.replace(
        demands=problem.demands.replace(**{name: np.full(count, value) for name, value in limits.items()})
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_best_of_all_choices_of_paths(seed):
    problem = random_problem(seed, nodes=4, edges=5, demands=2, peak=0.5, slack=1.02)
    owners, crossing = incidence(problem)
    choices = (np.flatnonzero(mask) for mask in itertools.product([0, 1], repeat=len(owners)))
    best = min(best_on(problem, owners[used], crossing[used]) for used in choices if len(set(owners[used])) == 2)
    result = route(problem)
    assert_valid(result)
    assert result.objective == pytest.approx(best, rel=1e-4)


@given(seed=SEEDS, slack=st.sampled_from([None, 1.3]))
def test_unsplit_routing_matches_brute_force(seed, slack):
    problem = limited(random_problem(seed, nodes=5, edges=7, demands=5, peak=0.45, slack=slack), max_paths=1)
    owners, crossing = incidence(problem)
    chosen = crossing[list(itertools.product(*(np.flatnonzero(owners == index) for index in range(5))))]
    load = np.einsum("rdl,d->rl", chosen, problem.demands.rate_mbps)
    spare = np.maximum(problem.links.capacity_mbps - load, 1e-30)
    punctual = (np.einsum("rdl,rl->rd", chosen, 10 / spare) <= problem.demands.max_delay_ms).all(axis=1)
    values = (load / spare).sum(axis=1)[punctual & (spare.min(axis=1) > 1e-30)]
    result = route(problem)
    if len(values):
        assert_valid(result)
        assert result.objective == pytest.approx(values.min(), rel=1e-4)
    else:
        assert result.status != "feasible"


@pytest.mark.parametrize("seed", [263, 265])
def test_an_unsplit_routing_is_found_where_moving_single_paths_is_stuck(seed):
    assert_valid(route(planted_problem(seed, 1.01, MM1Delay(), max_paths=1)[0]))


def test_more_effort_leaves_a_local_optimum():
    """The better routing is also what a start from the equilibrium leads to."""
    problem = random_problem(20221)
    assert route(problem, effort=2).objective == pytest.approx(32.07203, rel=1e-5)


@given(seed=SEEDS, hops=st.sampled_from([0, 3]), objective=st.sampled_from(["peak-utilization", "total-utilization"]))
def test_linear_objectives_match_a_linear_program(seed, hops, objective):
    problem = limited(random_problem(seed, nodes=6, edges=10, demands=8, slack=None), max_hops=hops)
    owners, crossing = incidence(problem)
    usage = crossing.T * problem.demands.rate_mbps[owners] / problem.links.capacity_mbps[:, None]
    program = linprog(
        np.append(0 * owners, 1) if objective == "peak-utilization" else np.append(usage.sum(axis=0), 0),
        A_ub=np.column_stack([usage, -np.ones(len(usage))]),
        b_ub=np.zeros(len(usage)),
        A_eq=np.append(owners, -1) == np.arange(8)[:, None],
        b_eq=np.ones(8),
        bounds=(0, 1),
    )
    result = route(problem, objective=objective)
    if program.success:
        assert_valid(result)
        assert result.objective == pytest.approx(program.fun, rel=1e-4)
        assert program.fun * (1 - 1e-3) <= result.lower_bound <= program.fun * (1 + 1e-9)
    else:
        assert result.status == "infeasible"


@given(seed=SEEDS, peak=st.sampled_from([0.3, 0.7, 0.995]), slack=st.sampled_from([1.0001, 1.05]))
def test_a_routing_is_found_where_one_is_known(seed, peak, slack):
    assert_valid(route(random_problem(seed, nodes=7, edges=12, demands=10, peak=peak, slack=slack), effort=0.1))


@pytest.mark.parametrize("objective", ["peak-utilization", "total-utilization"])
def test_linear_objectives_meet_bounds_and_beat_the_least_congested_routing(objective):
    problem = random_problem(4)
    result = route(problem, objective=objective)
    assert_valid(result)
    utilization = [entry.utilization for entry in route(problem).links]
    assert result.objective < (max if objective == "peak-utilization" else sum)(utilization)


def test_limits_on_paths_and_hops_together():
    problem = limited(random_problem(5, peak=0.6, slack=None), max_paths=2, max_hops=3)
    result = route(problem)
    assert_valid(result)
    assert result.objective < 1.03 * result.lower_bound


def test_best_known_objectives(real_data):
    with (real_data / "routing" / "reference.csv").open() as file:
        for row in csv.DictReader(file):
            result = route(read_problem(real_data / "routing" / f"{row['problem']}.json"))
            assert_valid(result)
            assert result.objective <= float(row["best_known"]) * 1.0001
            assert result.lower_bound >= float(row["without_delay_bounds"]) * (1 - 1e-5)


@pytest.mark.parametrize("name", ["SiouxFalls", "Anaheim", "Winnipeg"])
def test_published_traffic_equilibria(real_data, name):
    result = route(road_problem(real_data, name))
    assert (result.status, result.delay_model, result.objective_name) == ("feasible", "BPR", "equilibrium")
    assert result.objective == pytest.approx(TRAFFIC_OPTIMA[name], rel=1e-7)
    assert result.lower_bound <= TRAFFIC_OPTIMA[name] * (1 + 1e-12)
