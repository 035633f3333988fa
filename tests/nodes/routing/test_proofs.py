from unittest import mock

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from optnet_nodes.delay import MM1Delay, PriorityDelay
from optnet_nodes.routing.solver.solve import Solver
from tests.benchmarks.routing_problems import planted_problem, random_problem
from tests.nodes.routing.cases import demand, link, route, two_links

MODELS = [MM1Delay(), PriorityDelay()]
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


@pytest.mark.parametrize(("bound", "status"), [(0.399, "infeasible"), (0.401, "feasible")])
def test_a_bound_below_the_least_mean_delay(bound, status):
    """No link is unavoidable, but the best is 75 Mbit/s on each, which takes 10 / 25 ms."""
    result = route({"links": [link("a", "b", 100)] * 2, "demands": [demand("a", "b", 150, max_delay_ms=bound)]})
    assert result.status == status
    assert result.path_delay_ms == pytest.approx([0.4, 0.4], rel=1e-3)


@pytest.mark.parametrize(("bound", "status"), [(0.499, "infeasible"), (0.501, "feasible")])
def test_load_that_no_routing_avoids(bound, status):
    """The large demand has no bound, and its detour does not avoid the link a -> b, which takes 10 / (100 - 80) ms."""
    demands = [demand("a", "b", 1, max_delay_ms=bound), demand("a", "c", 79)]
    result = route({"links": [*CHAIN, link("b", "c", 100)], "demands": demands})
    assert result.status == status
    assert status == "feasible" or (result.blame.links[0], "needs 0.5 ms" in result.blame.message) == (0, True)


def test_a_path_that_is_too_long_counts_neither_in_a_cut_nor_in_the_lower_bound():
    links = [link("a", "b", 100), link("a", "b", 100, propagation_ms=50)]
    result = route({"links": links, "demands": [demand("a", "b", 80, max_delay_ms=10)]})
    assert (result.objective, result.lower_bound) == pytest.approx((4, 4))
    result = route({"links": links, "demands": [demand("a", "b", 101, max_delay_ms=10)]})
    assert (*verdict(result), result.blame.links) == ("infeasible", "cut", (0,), (0,))


@given(seed=st.integers(0, 10_000), propagation=st.sampled_from([0, 2]), model=st.sampled_from(MODELS))
def test_no_proof_or_lower_bound_contradicts_a_known_routing(seed, propagation, model):
    problem, planted = planted_problem(seed, 1.0, model, propagation_ms=propagation, nodes=6, edges=8, demands=8)
    assume(planted.status == "feasible")
    # The proofs are sought only where the search fails, which here it is made to.
    with mock.patch.object(Solver, "_attempt", lambda solver, stiffness: solver._keep_violating()):
        result = route(problem, model=model)
    assert result.status != "infeasible"
    assert result.lower_bound <= planted.objective * (1 + 1e-9)


def test_an_unsplittable_demand_is_not_called_infeasible():
    assert verdict(route(two_links(110, max_paths=1))) == ("not-found", "overload", (0,))
