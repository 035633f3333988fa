import subprocess
import sys

import numpy as np
import pytest

import optnet
from optnet.testing import check_node
from optnet_networks.qos.budget import packet_scale
from optnet_nodes import NetworkSimulator, PriorityDelay
from optnet_nodes.topologies import read_problem

QUICK = {
    "delay.orchestrator.samples": 100,
    "delay.simulator.max_packets": 30_000,
    "selection.packets": 200_000,
    "orchestrator.baseline_packets": 100_000,
    "loop.packets": 3_000_000,
}
BURSTY = {"model": "on-off", "on_ms": 2, "off_ms": 4}


def triangle(bound, traffic=BURSTY, extra=(), **limits):
    """A demand that M/M/1 leaves mostly on the direct link, though its bursts of 12 Mbit/s need the detour."""
    ends = [("a", "b"), ("a", "c"), ("c", "b")]
    return {
        "packet_bytes": 125,
        "traffic": traffic,
        "links": [{"source": source, "target": target, "capacity_mbps": 10} for source, target in ends],
        "demands": [
            {"source": "a", "target": "b", "rate_mbps": 4, "class": "AF1", "max_delay_ms": bound, **limits},
            *extra,
        ],
    }


def solve(problem, seed=1, **changes):
    return optnet.run("qos-routing", problem=problem, seed=seed, jobs=1, **QUICK | changes)


@pytest.fixture(scope="module")
def solved():
    return solve(triangle(0.42))


def test_the_bound_holds_in_an_independent_replay(solved):
    check = optnet.run(NetworkSimulator(), problem=triangle(0.42), paths=solved, packets=5_000_000, seed=9, jobs=1)
    assert solved.status == "feasible"
    assert check.confirmed.all()
    assert check.delay_ms.max() > 0.85 * 0.42, "the margin should be no wider than the noise needs"
    assert [path.delay_ms for path in solved.paths] == pytest.approx(check.delay_ms, rel=0.04)
    assert sum(path.rate_mbps for path in solved.paths) == pytest.approx(4)
    assert solved.rounds[-1].confirming
    assert solved.lower_bound < solved.objective


def test_the_comparison_shows_what_mm1_misses(solved):
    broken = {each.routing: each.broken_bounds for each in solved.comparison}
    assert broken == {"ECMP": 1, "M/M/1": 1, "learned": 0}


def test_every_model_is_shown_and_a_learned_one_wins(solved):
    trials = {trial.name: trial for trial in solved.models}
    assert solved.models[0].chosen
    assert solved.models[0].name.endswith("mlp")
    assert trials["M/M/1"].typical_factor > 2 > solved.models[0].typical_factor
    assert "no derivatives" in trials["linear"].reason


def test_replays_correct_even_a_model_that_knows_nothing_of_bursts():
    result = solve(triangle(0.42), model=PriorityDelay())
    assert result.status == "feasible"
    assert result.model is None


def test_a_bound_that_only_mm1_meets_is_not_found():
    assert optnet.run("routing", problem=triangle(0.25)).status == "feasible"
    result = solve(triangle(0.25), model=PriorityDelay(), **{"loop.rounds": 6})
    assert (result.status, result.acceptable()) == ("not-found", False)
    assert result.blame.demands == (0,)
    assert result.max_violation_ms > 0


def test_an_unsplit_demand_stays_unsplit():
    result = solve(triangle(0.42, max_paths=1), model=PriorityDelay(), **{"loop.rounds": 6})
    assert (result.status, len(result.paths)) == ("not-found", 1)


def test_a_proof_needs_no_simulation():
    result = solve(triangle(0.05))
    assert (result.status, result.blame.cause, result.models) == ("infeasible", "bound", ())
    assert result.summary()


def test_a_bound_just_above_the_empty_network_is_met_beside_one_that_needs_moving():
    lonely = {"source": "b", "target": "d", "rate_mbps": 0.2, "max_delay_ms": 0.113}
    problem = triangle(0.42, extra=[lonely])
    problem["links"].append({"source": "b", "target": "d", "capacity_mbps": 10})
    assert solve(problem, model=PriorityDelay()).status == "feasible"


def test_odd_demands_are_carried():
    odd = [
        {"source": "a", "target": "c", "rate_mbps": 1e-6, "max_delay_ms": 1},
        {"source": "a", "target": "c", "rate_mbps": 0, "max_delay_ms": 1},
        {"source": "c", "target": "c", "rate_mbps": 1, "max_delay_ms": 1},
        {"source": "c", "target": "b", "rate_mbps": 1, "class": "AF2"},
    ]
    result = solve(triangle(1, {"model": "poisson"}, odd), model=PriorityDelay())
    assert result.status == "feasible"
    assert np.bincount(result.routing.demand, result.routing.rate_mbps) == pytest.approx([4, 1e-6, 0, 1, 1])
    assert [path.measured for path in result.paths if path.demand == 1] == [False]


def test_it_keeps_the_contracts():
    assert check_node("qos-routing", problem=triangle(2), **QUICK).status == "feasible"


def test_bursts_too_long_for_the_budget_confirm_nothing():
    slow = {"model": "on-off", "on_ms": 20_000, "off_ms": 20_000}
    result = solve(triangle(1000, slow), model=PriorityDelay(), **{"loop.packets": 100_000})
    assert result.status == "not-found"
    assert "raise loop.packets" in result.warnings[0]
    assert result.replay is None, "it should not simulate first"


def test_a_slow_queue_without_bounds_does_not_stand_in_the_way():
    problem = triangle(2, {"model": "poisson"}, [{"source": "b", "target": "d", "rate_mbps": 9.9}])
    problem["links"].append({"source": "b", "target": "d", "capacity_mbps": 10})
    assert solve(problem, model=PriorityDelay(), **{"loop.packets": 500_000}).status == "feasible"


def test_fast_links_are_simulated_with_larger_packets_where_bounds_allow():
    def scale(bound):
        problem = read_problem(triangle(bound) | {"packet_bytes": 0.125})
        return packet_scale(problem, optnet.run("routing", problem=problem).routing)

    assert scale(0.001) == 1
    assert 1 < scale(0.01) < scale(1) == scale(100)
    fast = triangle(0.1) | {"packet_bytes": 0.125}
    result = solve(fast, model=PriorityDelay())
    assert (result.status, result.replay.packet_scale) == ("feasible", scale(0.1))
    # Only a burst beyond the direct link's capacity could delay a packet so long.
    assert max(3 * path.rate_mbps for path in result.paths) < 10.6


def test_a_plain_case_needs_only_short_replays():
    result = solve(triangle(2), model=PriorityDelay(), **{"loop.packets": 120_000_000})
    assert result.status == "feasible"
    assert sum(each.packets for each in result.rounds) < 3_000_000


def test_a_routing_just_over_its_bound_is_not_confirmed():
    link = {"source": "a", "target": "b", "capacity_mbps": 10}
    demand = {"source": "a", "target": "b", "rate_mbps": 5}
    for bound, status in [(1.99, "not-found"), (2.06, "feasible")]:  # the true delay is 2 ms
        problem = {"links": [link], "demands": [demand | {"max_delay_ms": bound}]}
        assert solve(problem, model=PriorityDelay(), **{"loop.rounds": 5}).status == status


def test_the_rehearsal_reaches_the_kernels_of_every_later_step(tmp_path):
    # It runs unseen, so a failure would only make first runs slower.
    probe = "import sys; from optnet_networks.qos.qos_routing import rehearse; rehearse(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", probe], cwd=tmp_path, text=True).split()
    steps = ["queueing.kernels", "regression.gram_kernels", "monotone.evaluation", "routing.equal_split"]
    assert {f"optnet_nodes.{step}" for step in steps} <= set(modules)
