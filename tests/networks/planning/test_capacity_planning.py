import itertools

import numpy as np
import pytest

import optnet
from optnet import InputError
from optnet.testing import check_node
from optnet_networks.planning import Bisection
from optnet_nodes.delay.contract import DelayModel, DelayRequest
from optnet_nodes.delay.formulas import MM1Delay
from optnet_nodes.routing import ECMP, FlowDeviation, RoutingRequest, RoutingResult
from optnet_nodes.search import BoxSpace

ONE_LINK = {
    "links": [{"source": "a", "target": "b", "capacity_mbps": 100}],
    "demands": [
        {"source": "a", "target": "b", "rate_mbps": 20, "max_delay_ms": 0.5},
        {"source": "a", "target": "b", "rate_mbps": 30, "class": "AF1"},
    ],
}


def plan(problem, **inputs):
    return optnet.run("capacity-planning", problem=problem, seed=0, jobs=1, **inputs)


def status(problem):
    return optnet.run(FlowDeviation(), problem=problem, seed=0, jobs=1).status


def ring(seed, load, bound=None):
    """Five nodes in a ring with one chord. Link `2k + 1` is the opposite of link `2k`."""
    rng = np.random.default_rng(seed)
    cables = [*((node, (node + 1) % 5) for node in range(5)), (0, 2)]
    ends = [rng.choice(5, 2, replace=False).tolist() for _ in range(8)]
    return {
        "links": [
            {"source": a, "target": b, "capacity_mbps": 100} for cable in cables for a, b in (cable, cable[::-1])
        ],
        "demands": [{"source": a, "target": b, "rate_mbps": load * rng.uniform(0.5, 1.5)} for a, b in ends],
        "max_delay_ms": bound,
    }


def with_options(problem, options):
    links = [dict(link) for link in problem["links"]]
    for link, capacity, _ in options:
        links[link]["capacity_mbps"] = max(links[link]["capacity_mbps"], capacity)
    return problem | {"links": links}


def priced_options(seed):
    rng = np.random.default_rng(seed)
    offered = [*((link, 250) for link in range(0, 12, 2)), (0, 150), (3, 400)]
    return [(link, capacity, int(rng.integers(1, 20))) for link, capacity in offered]


def test_headroom_of_one_link_is_the_closed_form():
    # The bound of 0.5 ms allows a load of 100 - 10 / 0.5 = 80.
    headroom = check_node("capacity-planning", problem=ONE_LINK).headroom
    assert list(headroom) == ["overall", "EF", "AF1"]
    for found, exact in zip(headroom.values(), (80 / 50, 50 / 20, 60 / 30), strict=True):
        assert exact / 1.001 <= found.factor <= exact * (1 + 1e-6)
        assert found.infeasible_from >= exact


def test_headroom_below_one_and_none_at_all():
    result = plan(ONE_LINK | {"scale": 3})
    assert result.headroom["overall"].factor == pytest.approx(80 / 150, rel=1.1e-3)
    assert result.headroom["EF"].factor == 0
    assert not result.acceptable()
    hopeless = plan(ONE_LINK | {"propagation_ms": 1}).headroom["overall"]
    assert (hopeless.factor, hopeless.status) == (0, "infeasible")


def test_soft_capacities_without_bounds_have_no_limit():
    problem = ONE_LINK | {"demands": ONE_LINK["demands"][1:]}
    assert plan(problem, **{"routing.delay": "BPR"}).headroom["overall"].status == "unlimited"


def test_another_delay_model_gives_its_own_headroom():
    # Cobham: EF's delay is 0.1 + 10 * load / (100 * (100 - its own load)), which is 0.2 at a growth of 10 / 7.
    demands = [ONE_LINK["demands"][0] | {"max_delay_ms": 0.2}, ONE_LINK["demands"][1]]
    result = plan(ONE_LINK | {"demands": demands}, **{"routing.delay": "PriorityQueue"})
    assert result.headroom["overall"].factor == pytest.approx(10 / 7, rel=1.1e-3)


def test_the_delay_model_is_asked_for_once_and_for_the_capacities_on_offer():
    asked = []

    @optnet.node
    def delay(request: DelayRequest) -> DelayModel:
        asked.append(request.problem.links.capacity_mbps.tolist())
        return MM1Delay()

    plan(ONE_LINK, upgrade_options=[(0, 400, 1)], **{"routing.delay": delay()})
    assert asked == [[100, 400]]


@pytest.mark.parametrize(("seed", "load", "bound"), [(3, 58, None), (5, 45, 0.9), (8, 45, 1.0), (10, 40, 0.8)])
def test_the_cheapest_upgrades_are_those_of_brute_force(seed, load, bound):
    problem, options = ring(seed, load, bound), priced_options(seed)
    subsets = [subset for size in range(9) for subset in itertools.combinations(options, size)]
    subsets.sort(key=lambda subset: sum(cost for *_, cost in subset))
    cheapest = next(subset for subset in subsets if status(with_options(problem, subset)) == "feasible")
    upgrades = plan(problem, upgrade_options=options, headroom=False, failures=[]).upgrades
    assert upgrades.lower_bound <= upgrades.cost == sum(cost for *_, cost in cheapest) > 0
    assert upgrades.cheapest in ("proved", "searched")
    assert status(with_options(problem, [options[each.option] for each in upgrades.chosen])) == "feasible"


def test_one_miss_of_the_router_does_not_hide_the_cheapest_set():
    # Only link 0 needs an upgrade, but the router fails on the cheap one together with both needless ones.
    links = [{"source": a, "target": b, "capacity_mbps": capacity} for a, b, capacity in (("a", "b", 1), ("b", "c", 9))]
    problem = {"links": [*links, links[1]], "demands": [{"source": "a", "target": "c", "rate_mbps": 2}]}

    @optnet.node
    def route(request: RoutingRequest) -> RoutingResult:
        result = optnet.run(ECMP(), request, jobs=1)
        missed = request.problem.links.capacity_mbps.tolist() == [3, 20, 20]
        return result.replace(status="not-found") if missed else result

    options = [(1, 20, 2), (2, 20, 2), (0, 3, 1), (0, 4, 50)]
    costs = [
        plan(problem, upgrade_options=options, routing=route(), **{"planner.second_opinions": tries}).upgrades.cost
        for tries in (0, 20)
    ]
    assert costs == [50, 1]


def test_a_search_that_is_cut_short_still_gives_a_set_with_none_to_spare():
    problem = ring(1, 70, 0.9)
    options = [(link, 400, 1 + link % 5) for link in range(12)]
    inputs = {"upgrade_options": options, "headroom": False, "failures": [], "planner.max_routings": 1}
    upgrades = plan(problem, **inputs).upgrades
    bought = [options[each.option] for each in upgrades.chosen]
    assert (upgrades.cheapest, status(with_options(problem, bought))) == ("stopped", "feasible")
    for fewer in itertools.combinations(bought, len(bought) - 1):
        assert status(with_options(problem, fewer)) != "feasible"


def test_growth_picks_the_smallest_sufficient_step(tmp_path):
    (table := tmp_path / "offers.csv").write_text("Link;Capacity;Cost\n0;115;1,5\na -> b;125;2,5\nall;400;9\n")
    result = plan(ONE_LINK, growth=2, upgrade_options=table)
    assert ([each.capacity for each in result.upgrades.chosen], result.upgrades.cost) == ([125], 2.5)
    assert plan(ONE_LINK, class_growth={"EF": 3}, upgrade_options=table).upgrades.cost == 1.5
    assert plan(ONE_LINK, upgrade_options=table).upgrades.chosen == ()
    too_much = plan(ONE_LINK, growth=9, upgrade_options=table)
    assert (too_much.upgrades.status, too_much.acceptable()) == ("infeasible", False)


def test_a_table_of_options_has_the_headers_and_units_of_a_table_of_links(tmp_path):
    (table := tmp_path / "offers.csv").write_text("Link,New capacity (Gbit/s),Price (EUR)\na -> b,0.125,1200\n")
    (chosen,) = plan(ONE_LINK, growth=2, upgrade_options=table, headroom=False).upgrades.chosen
    assert (chosen.capacity, chosen.cost) == (125, 1200)


def test_free_upgrades_that_are_not_needed_are_left_out():
    options = [(0, 110, 0), (0, 125, 0), (0, 130, 0)]
    assert len(plan(ONE_LINK, growth=2, upgrade_options=options).upgrades.chosen) == 1


def test_failures_are_those_of_removing_each_link_and_node():
    problem = ring(2, 40, 1.2)
    failures = plan(problem, headroom=False, failures=["links", "directions", "nodes"]).failures
    assert [len(case.links) for case in failures] == [2] * 6 + [1] * 12 + [6, 4, 6, 4, 4]
    for case in failures:
        down = int(case.name) if case.kind == "node" else None
        links = [link for position, link in enumerate(problem["links"]) if position not in case.links]
        demands = [demand for demand in problem["demands"] if down not in (demand["source"], demand["target"])]
        assert case.status == status(problem | {"links": links, "demands": demands}).replace("not-found", "unknown")
        assert case.lost_mbps == pytest.approx(
            sum(each["rate_mbps"] for each in problem["demands"] if each not in demands)
        )
    assert {"feasible", "infeasible"} <= {case.status for case in failures}


def test_not_found_is_unknown_and_never_infeasible():
    # ECMP overloads links without proving anything.
    result = plan(ring(2, 60), routing="ECMP", failures="links")
    assert {case.status for case in result.failures} == {result.upgrades.status} == {"unknown"}
    assert (result.headroom["overall"].status, result.headroom["overall"].infeasible_from) == ("unknown", None)


def test_another_search_node_can_stand_in():
    result = plan(ONE_LINK, **{"optimizer.searcher": "Stepwise"})
    assert result.headroom["overall"].factor == pytest.approx(1.6, rel=1.1e-3)


def test_it_runs_on_the_embedded_problem():
    result = optnet.run("capacity-planning", seed=0, jobs=1, **{"planner.tolerance": 0.1})
    assert result.acceptable()
    assert 1 < result.headroom["overall"].factor <= min(result.headroom[name].factor for name in ("EF", "AF1", "AF2"))
    assert len(result.failures) == 18 + 12


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ((1, 200, 1), "no link 1"),
        (("a <-> b", 200, 1), "no link leads from b to a"),
        ((["a", "c"], 200, 1), "unknown node 'c'"),
        (("a to b", 200, 1), "a link is a position"),
        ((0, 50, 1), "new total"),
        ({"link": 0, "capacity_mbps": 200, "cost": -1}, "cost"),
    ],
)
def test_a_bad_option_is_refused(option, message):
    with pytest.raises(InputError, match=f"upgrade_options.0.*{message}"):
        plan(ONE_LINK, upgrade_options=[option])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("kind", "edge"), [("real", 37.25), ("integer", 37), ("integer", 100), ("real", 100)])
def test_bisection_finds_the_edge_from_either_side(sign, kind, edge):
    space = BoxSpace(low=[min(0, 100 * sign)], high=[max(0, 100 * sign)], kinds=(kind,))
    found = Bisection().minimize(lambda x: -sign * x[0] if sign * x[0] <= edge else 1.0, space, jobs=1)
    assert found.best[0] == pytest.approx(sign * edge, abs=1e-4)
    assert found.evaluations <= 23
