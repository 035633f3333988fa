import json

import numpy as np
import pytest

import optnet
from optnet.testing import check_node
from optnet_nodes import FlowDeviation
from optnet_nodes.delay import DelayModel, PriorityDelay
from optnet_nodes.routing import Routing
from optnet_nodes.topologies.shortest import shortest_trees
from tests.benchmarks.routing_problems import random_problem
from tests.nodes.routing.cases import assert_valid, demand, link, route, two_links


def rates(result):
    return [entry.load_mbps for entry in result.links]


@pytest.mark.parametrize("node", [FlowDeviation(), "routing"])
def test_contracts_on_the_built_in_problem(node):
    assert_valid(check_node(node))


@pytest.mark.parametrize("method", ["newton", "classic"])
@pytest.mark.parametrize("rate", [80, 124, 124.99])
def test_spare_capacity_follows_the_square_root_rule(method, rate):
    result = route(two_links(rate), method=method)
    assert_valid(result)
    assert result.objective == pytest.approx(15**2 / (125 - rate) - 2, rel=2e-6)
    assert result.lower_bound == pytest.approx(result.objective, rel=1e-5)


@pytest.mark.parametrize(
    ("bound", "loads"),
    [(1.0, [70, 10]), (0.6, [80 - 25 / 3, 25 / 3]), (0.45, [80 - 25 / 9, 25 / 9])],
)
def test_a_binding_bound_moves_just_enough_traffic(bound, loads):
    result = route(two_links(80, max_delay_ms=bound))
    assert_valid(result)
    assert rates(result) == pytest.approx(loads, rel=1e-5)


def test_an_unused_path_may_be_late():
    result = route(two_links(60, max_delay_ms=0.3))
    assert_valid(result)
    assert rates(result) == [60, 0]


def test_the_classic_step_meets_bounds():
    problem = random_problem(3, nodes=6, edges=9, demands=6)
    result = route(problem, method="classic")
    assert_valid(result)
    assert result.objective == pytest.approx(route(problem).objective, rel=2e-3)


def test_propagation_counts_towards_the_bound():
    problem = two_links(10, max_delay_ms=1)
    problem["links"][0]["propagation_ms"] = 5
    assert rates(route(problem)) == [0, 10]


def test_awkward_links_and_demands():
    links = [link("a", "b", 1e6), link("b", "c", 1e-3), link("b", "c", 2e-3), link("c", "a", 10), link("a", "b", 1e-3)]
    demands = [demand("a", "b", 0), demand("a", "b", 9.95e5), demand("b", "b", 3), *[demand("a", "c", 1.495e-3)] * 2]
    result = route({"links": links, "demands": demands})
    assert_valid(result)
    assert result.lower_bound == pytest.approx(result.objective, rel=1e-5)
    assert [path.links for path in result.paths if path.demand in (0, 2)] == [[]]


def test_nothing_to_route():
    result = route(two_links(0))
    assert (result.status, result.objective, result.paths) == ("feasible", 0, [])


def test_a_thin_path_is_emptied_or_held_at_the_least_share():
    assert rates(route(two_links(60), min_share=0.3)) == pytest.approx([60, 0])
    assert rates(route(two_links(101), min_share=0.2)) == pytest.approx([80.8, 20.2])


def test_braess_paradox_under_a_model_of_ones_own():
    class Linear(DelayModel):
        increasing = property(lambda self: True)
        by_class = hard_capacity = property(lambda self: False)

        def on(self, problem):
            slope = np.array([10.0, 1, 1, 10, 1])[:, None]
            return lambda loads: (slope * loads, slope[:, :, None])

    ends = {"sa": 0, "at": 50, "sb": 50, "bt": 0, "ab": 10}
    links = [link(*pair, 1, propagation_ms=fixed) for pair, fixed in ends.items()]
    result = route({"links": links, "demands": [demand("s", "t", 6)]}, model=Linear())
    assert [path.delay_ms for path in result.paths] == pytest.approx([92] * 3)
    assert result.objective == pytest.approx(386)


def test_a_model_not_known_to_increase_is_refused():
    class Unproved(DelayModel):
        def on(self, problem):
            raise AssertionError

    with pytest.raises(optnet.InputError, match="Unproved is not known to increase"):
        route(two_links(1), model=Unproved())


def test_priority_meets_a_bound_that_one_queue_cannot():
    demands = [demand("a", "b", 10, max_delay_ms=0.25), demand("a", "b", 80, **{"class": "AF1"})]
    problem = {"links": [link("a", "b", 100)], "demands": demands}
    assert route(problem).status == "not-found"
    result = optnet.run("routing", problem=problem, delay="PriorityQueue")
    assert result.status == "feasible"
    assert [path.delay_ms for path in result.paths] == pytest.approx([0.2, 1.1])


def test_each_class_takes_its_fastest_paths_at_an_equilibrium():
    problem = random_problem(1, slack=None)
    problem = problem.replace(demands=problem.demands.replace(service_class=np.arange(20) % 3))
    result = route(problem, model=PriorityDelay(), objective="equilibrium", gap=1e-9)
    assert result.lower_bound is None
    for path in result.paths:
        demands = problem.demands
        delays = result.link_delay_ms[:, demands.service_class[path.demand]]
        fastest = shortest_trees(problem, delays, demands.source[[path.demand]]).distance
        assert path.delay_ms == pytest.approx(fastest[0, demands.target[path.demand]], rel=1e-5)


def test_a_start_from_a_run_folder_with_other_rates(tmp_path):
    problem = random_problem(2)
    route(problem, out=tmp_path / "run")
    lighter = problem.replace(demands=problem.demands.replace(rate_mbps=0.99 * problem.demands.rate_mbps))
    result = route(lighter, start=str(tmp_path / "run"))
    assert_valid(result)
    assert result.objective == pytest.approx(route(lighter).objective, rel=1e-3)
    with pytest.raises(optnet.InputError, match="expected a DelayModel"):
        route(problem, model=tmp_path / "run")


def test_a_start_may_give_a_path_its_own_bound():
    start = Routing(demand=[0, 0], rate_mbps=[80, 0], start=[0, 1, 2], links=[0, 1], max_delay_ms=[1, 0.5])
    assert rates(route(two_links(80, max_delay_ms=1), start=start)) == pytest.approx([75, 5], rel=1e-5)


@pytest.mark.parametrize("change", [{"links": [7]}, {"demand": [1]}, {"start": [0, 2]}, {"rate_mbps": [np.nan]}])
def test_a_start_of_another_problem_is_refused(change):
    start = Routing(**{"demand": [0], "rate_mbps": [1], "start": [0, 1], "links": [0]} | change)
    with pytest.raises(optnet.InputError, match="start is no routing of this problem"):
        route(two_links(1), start=start)


@pytest.mark.parametrize("limit", [1, 8, 20, 45])
def test_a_limit_on_iterations_returns_all_demands_routed(limit):
    result = route(random_problem(0), max_iterations=limit)
    assert result.iterations == limit
    assert "stopped at its limit" in result.warnings[0]
    assert np.bincount(result.routing.demand, result.routing.rate_mbps) == pytest.approx(
        result.problem.demands.rate_mbps
    )


def test_json_has_the_results_attributes():
    result = route(two_links(80))
    data = json.loads(json.dumps(result.to_json(), allow_nan=False))
    for key in ("status", "objective", "lower_bound", "paths", "links"):
        assert data[key] == getattr(result, key)
