import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks.routing_problems import random_problem
from tests.nodes.routing.cases import demand, link, route, two_links

CHAIN = [link("a", "b", 100), link("b", "c", 100)]


def verdict(result):
    assert not result.acceptable()
    return result.status, result.blame.cause, result.blame.demands


@pytest.mark.parametrize("lost", [demand("c", "a", 1), demand("a", "c", 1, max_hops=1)])
def test_no_path(lost):
    result = route({"links": CHAIN, "demands": [demand("a", "c", 1), lost]})
    assert verdict(result) == ("infeasible", "no-path", (1,))
    assert result.objective is None
    assert [path.demand for path in result.paths] == [0]


def test_no_demand_has_a_path():
    assert verdict(route({"links": CHAIN, "demands": [demand("c", "a", 1)]})) == ("infeasible", "no-path", (0,))


def test_a_node_without_transit_is_no_way_through():
    problem = {"nodes": [{"name": "b", "transit": False}], "links": CHAIN}
    result = route(problem | {"demands": [demand("a", "b", 1), demand("b", "c", 1), demand("a", "c", 1)]})
    assert verdict(result) == ("infeasible", "no-path", (2,))


def test_a_bound_below_the_empty_networks_delay():
    result = route({"links": CHAIN, "demands": [demand("a", "c", 1, max_delay_ms=0.19)]})
    assert verdict(result) == ("infeasible", "bound", (0,))
    assert "needs 0.2 ms" in result.blame.message


def test_the_fastest_path_must_respect_the_hop_limit():
    problem = {"links": [*CHAIN, link("a", "c", 10)], "demands": [demand("a", "c", 1, max_delay_ms=0.5, max_hops=1)]}
    assert verdict(route(problem)) == ("infeasible", "bound", (0,))


@pytest.mark.parametrize("objective", ["congestion", "peak-utilization", "total-utilization", "equilibrium"])
@pytest.mark.parametrize("rate", [125, 125.001, 1e9])
def test_an_overloaded_cut(objective, rate):
    result = route(two_links(rate), objective=objective)
    assert verdict(result) == ("infeasible", "cut", (0,))
    assert sorted(result.blame.links) == [0, 1]


@given(seed=st.integers(0, 10_000), peak=st.sampled_from([0.998, 1.002, 3]))
def test_overload_is_proved_exactly_where_there_is_one(seed, peak):
    result = route(random_problem(seed, nodes=7, edges=12, demands=12, peak=peak, slack=None))
    assert result.status == ("feasible" if peak < 1 else "infeasible")


def test_without_a_proof_the_least_violating_routing_is_returned():
    result = route(two_links(80, max_delay_ms=0.42))
    assert verdict(result) == ("not-found", "delay", (0,))
    assert result.max_violation_ms == pytest.approx(10 / 22.5 - 0.42, abs=0.01)
    assert result.blame.links


def test_an_unsplittable_demand_is_not_called_infeasible():
    assert verdict(route(two_links(110, max_paths=1))) == ("not-found", "overload", (0,))
