"""The interface simulator against closed forms. Packets take 1 ms on a link of 10 Mbit/s."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet.testing import check_node
from optnet_nodes import InterfaceSimulator
from tests.benchmarks.queue_theory import on_off_delay

BURSTY = {"model": "on-off", "on_ms": 10, "off_ms": 20}


def simulate(loads, seed=2, traffic="poisson", packets=None, **settings):
    simulator = InterfaceSimulator(**{"confidence": 0.999, "precision": 0.03} | settings)
    rates = [10 * np.asarray(load) for load in loads]
    return optnet.run(
        simulator, rates_mbps=rates, capacity_mbps=10, traffic=traffic, packets=packets, seed=seed, jobs=1
    )


def assert_holds(result, delays):
    assert np.all(result.delay_low_ms <= delays + 1e-12)
    assert np.all(delays <= result.delay_high_ms)
    assert result.delay_ms == pytest.approx(np.broadcast_to(delays, len(result.classes)), rel=0.03)


@pytest.mark.parametrize("load", [0.05, 0.5, 0.8])
def test_mm1(load):
    assert_holds(simulate([load]), 1 / (1 - load))


@pytest.mark.parametrize(("sizes", "second_moment"), [("fixed", 1), ("exponential", 2), ("mixed", 1.75)])
def test_pollaczek_khinchine(sizes, second_moment):
    result = simulate([0.3, 0.4], scheduler="fifo", packet_sizes=sizes, size_mix={100: 3, 500: 1})
    assert_holds(result, 1 + 0.7 * second_moment / (2 * 0.3))


def test_cobham_for_five_classes():
    loads = np.array([0.1, 0.2, 0.15, 0.05, 0.2])
    above = loads.cumsum()
    assert_holds(simulate(loads, scheduler="priority"), 1 + 0.7 / ((1 - above + loads) * (1 - above)))


def test_diffserv_gives_priority_to_the_first_class_and_treats_the_others_alike():
    assert_holds(simulate([0.2, 0.25, 0.25]), 1 + 0.7 / np.array([0.8, 0.8 * 0.3, 0.8 * 0.3]))


@given(
    st.lists(st.floats(0.03, 0.15), min_size=2, max_size=5),
    st.sampled_from(["diffserv", "fifo", "priority", "round-robin"]),
)
def test_conservation_law(loads, scheduler):
    result = simulate(loads, scheduler=scheduler, packets=300_000)
    assert loads @ result.delay_ms / sum(loads) == pytest.approx(1 / (1 - sum(loads)), rel=0.05)


def test_weights_share_a_saturated_link():
    result = simulate([1, 1, 1], scheduler="round-robin", weights=(1, 2, 5), buffer_packets=50, packets=10**6)
    assert 1 - result.loss == pytest.approx([1 / 8, 2 / 8, 5 / 8], rel=0.02)


@pytest.mark.parametrize(("load", "waiting"), [(0.8, 4), (1.0, 9), (1.5, 3), (0.5, 0)])
def test_finite_buffer(load, waiting):
    chances = load ** np.arange(waiting + 2)
    chances /= chances.sum()
    result = simulate([load / 2] * 2, scheduler="fifo", buffer_packets=waiting, shared_buffer=True)
    assert_holds(result, chances @ np.arange(waiting + 2) / (load * (1 - chances[-1])))
    assert np.all((result.loss_low <= chances[-1]) & (chances[-1] <= result.loss_high))


def test_only_a_shared_buffer_lets_one_class_crowd_out_another():
    assert simulate([0.05, 2], buffer_packets=10).loss[0] == 0
    assert simulate([0.05, 2], buffer_packets=10).loss_high[0] > 0
    assert simulate([0.05, 2], buffer_packets=10, shared_buffer=True).loss[0] > 0.4


def test_on_off_source():
    assert_holds(simulate([0.5], traffic=BURSTY), on_off_delay(0.5, 10, 20))


def test_more_sources_are_smoother():
    assert simulate([[0.1] * 5], traffic=BURSTY).delay_high_ms < simulate([0.5], traffic=BURSTY).delay_low_ms


def test_intervals_are_honest_under_bursts():
    truth = on_off_delay(0.7, 10, 20)
    runs = [simulate([0.7], seed, BURSTY, packets=40_000, confidence=0.9) for seed in range(300)]
    assert np.isfinite([run.delay_high_ms for run in runs]).all()
    assert np.mean([truth > run.delay_high_ms[0] for run in runs]) < 0.075
    assert 0.85 < np.mean([run.delay_low_ms[0] <= truth <= run.delay_high_ms[0] for run in runs]) < 0.97


def test_heavy_load_runs_longer():
    assert simulate([0.85]).packets > 10 * simulate([0.3]).packets


def test_a_run_too_short_for_its_load_has_no_upper_limit():
    result = simulate([0.999], max_packets=100_000)
    assert result.delay_high_ms[0] == np.inf
    assert "No upper limits" in result.summary()[1].values


def test_a_class_without_traffic_has_no_delay():
    assert simulate([0, 0.5]).to_json()["delay_ms"] == [None, pytest.approx(2, rel=0.03)]


@pytest.mark.parametrize(
    ("loads", "settings", "message"),
    [
        ([0.5, 0.5], {}, "100.0% of the capacity"),
        ([0, 0], {}, "no traffic"),
        ([-0.1], {}, "greater than or equal to 0"),
        ([0.1] * 3, {"weights": (1, 2, 3)}, "2 of the 3 classes take turns"),
        ([0.001] * 70, {}, "at most 62 classes"),
    ],
)
def test_refusals(loads, settings, message):
    with pytest.raises(optnet.InputError, match=message):
        simulate(loads, **settings)


def test_the_network_spreads_replications():
    result = optnet.run("interface-simulation", rates_mbps={"voice": 50}, packets=2_000_000, seed=1, jobs=1)
    assert result.classes == ("voice",)
    assert result.delay_ms[0] == pytest.approx(0.2, rel=0.01)


def test_it_keeps_the_contracts():
    simulator = InterfaceSimulator(packet_sizes="mixed", size_mix={64: 1, 1500: 2}, weights=(1, 3), buffer_packets=9)
    assert check_node(simulator, rates_mbps=[10, [5, 15], 0], traffic="on-off").packets >= 100_000


def test_larger_packets_wait_as_theory_says_and_longer_than_the_true_ones():
    link = {"rates_mbps": [5], "capacity_mbps": 10, "traffic": {"model": "on-off", "on_ms": 40, "off_ms": 80}}
    scaled = optnet.run(InterfaceSimulator(precision=0.03), **link, packet_scale=4, seed=1, jobs=1)
    assert scaled.delay_ms[0] == pytest.approx(4 * (on_off_delay(0.5, 10, 20) - 1) + 1, rel=0.03)
    assert scaled.delay_low_ms[0] > on_off_delay(0.5, 40, 80)
