import json

import numpy as np
import pytest

import optnet
from optnet.testing import check_node
from optnet_nodes import NetworkSimulator
from tests.benchmarks import simpy_models


def problem_of(links, demands, **rest):
    return {
        "links": [
            {"source": source, "target": target, "capacity_mbps": capacity, "propagation_ms": propagation}
            for source, target, capacity, propagation in links
        ],
        "demands": [
            {"source": source, "target": target, "rate_mbps": rate, "class": name, "max_delay_ms": bound}
            for source, target, rate, name, bound in demands
        ],
        **rest,
    }


def replay(problem, paths, packets=1_000_000, seed=1, **request):
    listed = [{"demand": demand, "links": links, "rate_mbps": rate} for demand, links, rate in paths]
    simulator = NetworkSimulator(confidence=0.999)
    return optnet.run(simulator, problem=problem, paths=listed, packets=packets, seed=seed, jobs=1, **request)


PARALLEL = [("a", "b", 10, 0), ("a", "b", 20, 3)]


def test_a_split_poisson_demand_makes_mm1_queues():
    result = replay(problem_of(PARALLEL, [("a", "b", 16, "EF", 3)]), [(0, [1], 10), (0, [0], 6)])
    assert result.delay_ms == pytest.approx([3 + 1, 2.5], rel=0.02)
    assert [path.verdict for path in result.paths] == ["broken", "met"]
    assert not result.acceptable()


@pytest.mark.parametrize("propagation", [0, 7])
def test_a_packet_keeps_its_size_and_order_from_hop_to_hop(propagation):
    # With sizes drawn afresh, two M/M/1 queues at 90% load would take 20 ms. Kept sizes take a quarter less.
    links = [("a", "b", 10, propagation), ("b", "c", 10, 0)]
    result = replay(problem_of(links, [("a", "c", 9, "EF", 99)]), [(0, [0, 1], 9)], packets=4_000_000)
    draw = np.random.default_rng(0)
    sizes, times = draw.exponential(size=3_000_000), draw.exponential(1 / 0.9, 3_000_000).cumsum()
    leaving, work = times, sizes.cumsum()
    for _ in links:
        leaving = work + np.maximum.accumulate(leaving - work + sizes)
    assert result.delay_ms[0] - propagation == pytest.approx((leaving - times).mean(), rel=0.05)


def test_agrees_with_simpy_on_a_bursty_ring():
    links = [("a", "b", 10, 0), ("b", "c", 8, 0), ("c", "a", 12, 0), ("a", "c", 5, 0)]
    demands = [("a", "c", 3, "AF1", 99), ("b", "a", 1.5, "EF", 99), ("c", "b", 2.5, "AF2", 99)]
    paths = [(0, [0, 1], 2), (0, [3], 1), (1, [1, 2], 1.5), (2, [2, 0], 2.5)]
    result = replay(problem_of(links, demands, traffic={"model": "on-off", "on_ms": 5, "off_ms": 10}), paths)
    sources = [(1, [([0, 1], 0.2), ([3], 0.1)]), (0, [([1, 2], 0.15)]), (2, [([2, 0], 0.25)])]
    peer = simpy_models.simulate([10 / link[2] for link in links], sources, 250_000, on_ms=5, off_ms=10)
    assert result.delay_ms == pytest.approx([path.delay_ms / path.packets for path in peer], rel=0.04)


def test_a_thin_path_is_bounded_from_its_links():
    problem = problem_of(PARALLEL, [("a", "b", 5, "EF", 9), ("a", "b", 1e-6, "AF1", 9)])
    result = replay(problem, [(0, [0], 5), (1, [0], 1e-6)], packets=3_000_000)
    assert result.measured.tolist() == [True, False]
    assert result.low_ms[1] < 1 + 0.5 / 0.25 < result.high_ms[1] < 3.6


def test_an_overloaded_link_starves_only_the_classes_that_ask_too_much():
    demands = [("a", "b", rate, name, 50) for rate, name in [(2, "EF"), (1, "AF1"), (9, "AF2")]]
    result = replay(problem_of(PARALLEL, demands), [(0, [0], 2), (1, [0], 1), (2, [0], 9)])
    assert result.delay_ms[0] == pytest.approx(1 + 1 / 0.8, rel=0.02)
    assert result.broken.tolist() == [False, False, True]
    assert result.delay_ms[2] == np.inf


def test_a_short_run_confirms_nothing_on_a_nearly_full_link():
    result = replay(problem_of(PARALLEL, [("a", "b", 9.99, "EF", 9000)]), [(0, [0], 9.99)], packets=100_000)
    assert result.delay_ms[0] < 9000
    assert result.paths[0].verdict == "undecided"


@pytest.mark.parametrize(
    ("bound", "verdict", "lengths"), [(2.5, "met", [1]), (1.9, "broken", [1]), (2.035, "met", [2, 4, 8])]
)
def test_a_run_with_looks_ends_once_the_bound_is_settled(bound, verdict, lengths):
    result = replay(problem_of(PARALLEL, [("a", "b", 5, "EF", bound)]), [(0, [0], 5)], 4_000_000, looks=5)
    assert result.paths[0].verdict == verdict
    assert result.packets / 250_000 in lengths


def test_looks_do_not_add_to_the_risk():
    problem, paths = problem_of(PARALLEL, [("a", "b", 5, "EF", 2)]), [(0, [0], 5)]  # the true delay is 2 ms
    passed = [replay(problem, paths, 40_000, seed, looks=4, confidence=0.6).confirmed[0] for seed in range(150)]
    assert 0.03 < np.mean(passed) < 0.2


def test_larger_packets_overstate_every_paths_delay():
    links = [("a", "b", 100, 1), ("b", "c", 80, 0), ("c", "a", 120, 0)]
    demands = [("a", "c", 30, "AF1", 99), ("b", "a", 15, "EF", 99), ("c", "b", 25, "AF2", 99)]
    problem = problem_of(links, demands, traffic={"model": "on-off", "on_ms": 3, "off_ms": 6})
    paths = [(0, [0, 1], 30), (1, [1, 2], 15), (2, [2, 0], 25)]
    true, scaled = replay(problem, paths), replay(problem, paths, 250_000, packet_scale=4)
    assert scaled.simulated_seconds == pytest.approx(true.simulated_seconds)
    assert np.all(true.high_ms < scaled.low_ms)
    assert "4 times the size" in scaled.summary()[0].values["Simulated"]


def test_paths_come_from_a_run_folder(tmp_path):
    listed = [{"demand": 0, "links": [0], "rate_mbps": 5, "delay_ms": 1}]
    (tmp_path / "result.json").write_text(json.dumps({"status": "feasible", "paths": listed}))
    problem = problem_of(PARALLEL, [("a", "b", 5, "EF", 3)])
    result = optnet.run("network-simulation", problem=problem, paths=tmp_path, seed=1, jobs=1)
    assert result.paths[0].delay_ms == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(
    ("path", "message"),
    [((3, [0], 5), "no demand 3"), ((0, [2], 5), "no link 2"), ((0, [0, 1], 5), "does not lead"), ((0, [0], -1), "0")],
)
def test_paths_of_another_problem_are_refused(path, message):
    with pytest.raises(optnet.InputError, match=message):
        replay(problem_of(PARALLEL, [("a", "b", 5, "EF", 3)]), [path])


def test_it_keeps_the_contracts():
    paths = [{"demand": 0, "links": [0], "rate_mbps": 5}]
    assert check_node("network-simulation", problem=problem_of(PARALLEL, [("a", "b", 5, "EF", 3)]), paths=paths).paths
