import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet.testing import check_node
from optnet_nodes import CorrectedDelay, InterfaceSimulator, PriorityDelay
from optnet_nodes.topologies import read_problem

SMALL = {"regressor.hidden": 8, "regressor.method": "construction", "regressor.power": -0.5}
QUICK = SMALL | {"regressor.hidden": [8, 6], "orchestrator.samples": 150, "simulator.max_packets": 60_000}
CLASSES = ("ef", "af1", "af2")
PROBLEM = read_problem(
    {
        "links": [{"source": "a", "target": "b", "capacity_mbps": capacity} for capacity in (20, 50)],
        "demands": [{"source": "a", "target": "b", "rate_mbps": 12, "class": name} for name in ("EF", "AF1", "AF2")],
    }
)
LOADS = np.array([[2.0, 5, 3], [15, 5, 10]])


def learn(**inputs):
    return optnet.run("delay-model", seed=1, jobs=1, **inputs)


def cobham_table(load="rate_{}", delay="delay_{}", mbps=1.0, ms=1.0, order=(0, 1, 2)):
    random = np.random.default_rng(0)
    loads = random.dirichlet(np.ones(3), 300) * random.uniform(0, 0.8, (300, 1))
    total = loads.sum(axis=1)
    delays = 1 + total / (1 - loads[:, 0]) / np.array([np.ones(300), 1 - total, 1 - total])
    return {delay.format(CLASSES[at]): delays[at] * ms for at in order} | {
        load.format(CLASSES[at]): loads[:, at] * mbps for at in order
    }


@pytest.fixture(scope="module")
def bursty():
    traffic = {"model": "on-off", "on_ms": 2, "off_ms": 4}
    return learn(traffic=traffic, capacity_mbps=[10, 100], max_load=0.7, **QUICK)


def test_simulated_poisson_delays_follow_cobham():
    result = check_node("delay-model", traffic="poisson", max_load=0.7, **QUICK)
    assert result.features == ("rate_ef", "rate_af1", "rate_af2")
    assert max(errors.mean_relative for errors in result.errors.values()) < 0.05
    predicted = result.model.predict({"rate_af2": [0.15], "rate_af1": [0.15], "RATE_EF": [0.2]})
    assert predicted[0] == pytest.approx([1.625, 2.25, 2.25], rel=0.05)


def test_bursty_delay_depends_on_the_links_speed(bursty):
    assert "log_burst" in bursty.features
    for capacity in (15, 80):
        row = {"rate_ef": [0.1], "rate_af1": [0.35], "rate_af2": [0.1], "capacity_mbps": [capacity]}
        link = {"rates_mbps": np.array([0.1, 0.35, 0.1]) * capacity, "capacity_mbps": capacity}
        measured = optnet.run(InterfaceSimulator(), **link, traffic=bursty.model.traffic, seed=1).delay_ms
        assert bursty.model.predict(row)[0] * 10 / capacity == pytest.approx(measured, rel=0.25)


@given(shares=st.lists(st.floats(0, 0.33), min_size=6, max_size=6))
def test_the_routers_slopes_are_the_derivatives_and_never_negative(bursty, shares):
    delays = CorrectedDelay(base=bursty.model, factors=1 + LOADS / 10).on(PROBLEM)
    loads = np.reshape(shares, (2, 3)) * PROBLEM.links.capacity_mbps[:, None]
    slopes = delays(loads)[1]
    assert (slopes >= 0).all()
    for at, step in enumerate(1e-6 * np.eye(3)):
        difference = (delays(loads + step)[0] - delays(loads - step)[0]) / 2e-6
        assert slopes[:, :, at] == pytest.approx(difference, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("table", "told"),
    [
        (cobham_table(), {}),
        (cobham_table(order=(2, 0, 1)), {}),
        (cobham_table("{} load (Mbit/s)", "{} latency (ms)", 40, 0.25), {"capacity_mbps": 40}),
        (cobham_table("load_{}_mbps", "delay_{}_ms", 40, 0.25) | {"capacity_mbps": np.full(300, 40)}, {}),
        (
            cobham_table("x_{}", "y_{}", 40),
            {"loads": ["x_ef", "x_af1", "x_af2"], "target": ["y_ef", "y_af1", "y_af2"]}
            | {"load_unit": "mbps", "capacity_mbps": 40},
        ),
    ],
)
def test_measurements_in_any_units_give_the_same_delays(table, told):
    model = learn(data=table, **told, **SMALL).model
    assert model.on(PROBLEM)(LOADS)[0] == pytest.approx(PriorityDelay().on(PROBLEM)(LOADS)[0], rel=0.03)


def test_gaps_and_other_columns_are_set_aside():
    table = cobham_table() | {"temperature": np.arange(300.0)}
    table["rate_ef"][3] = table["delay_af1"][7] = np.nan
    result = learn(data=table, **SMALL)
    assert any("temperature" in note for note in result.notes)
    assert result.model.on(PROBLEM)(LOADS)[0] == pytest.approx(PriorityDelay().on(PROBLEM)(LOADS)[0], rel=0.03)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"data": cobham_table("x_{}")}, "give loads="),
        ({"data": cobham_table(mbps=40)}, "load_unit=mbps"),
        ({"data": cobham_table(delay="delay_{}_ms")}, "give capacity_mbps"),
        ({"data": cobham_table(ms=-1)}, "0 or less in data row 1"),
        ({"data": cobham_table(), "target": "delay_ef"}, "each class needs"),
        ({"data": cobham_table() | {"rate_ef": np.zeros(300)}}, "never varies"),
        ({"data": cobham_table(ms=np.inf)}, "'delay_ef' is infinite in data row 1"),
        ({"capacity_mbps": [100, 10]}, "lowest, highest"),
        ({"target": "delay"}, "no data is given"),
    ],
)
def test_refusals(inputs, message):
    with pytest.raises(optnet.InputError, match=message):
        learn(**inputs)


def test_it_plugs_into_routing_as_a_model_and_as_a_node():
    exact = optnet.run("routing", problem=PROBLEM, model=PriorityDelay())
    model = learn(data=cobham_table(), **SMALL).model
    node = optnet.load("delay-model").replace(QUICK)
    for given_as in ({"model": model}, {"delay": node}):
        result = optnet.run("routing", problem=PROBLEM, seed=1, jobs=1, **given_as)
        assert result.status == "feasible"
        assert result.objective == pytest.approx(exact.objective)
        reference = PriorityDelay().on(PROBLEM)(result.link_load_mbps)[0]
        assert result.link_delay_ms[:, 0] == pytest.approx(reference[:, 0], rel=0.1)


def test_a_model_without_a_guarantee_cannot_route():
    result = learn(data=cobham_table(), **SMALL | {"regressor.method": "backpropagation"})
    assert "not known to increase" in result.guarantee
    with pytest.raises(optnet.InputError, match="not known to increase"):
        optnet.run("routing", problem=PROBLEM, model=result.model)


def test_as_a_node_it_allows_for_the_problems_many_sources():
    traffic = {"model": "on-off", "on_ms": 5, "off_ms": 10}
    demands = [{"source": "a", "target": "b", "rate_mbps": 1}] * 6
    problem = {"traffic": traffic, "links": [{"source": "a", "target": "b", "capacity_mbps": 10}], "demands": demands}
    routed = optnet.run("routing", problem=problem, delay=optnet.load("delay-model").replace(QUICK), seed=1, jobs=1)
    measured = optnet.run(InterfaceSimulator(), rates_mbps=[[1] * 6], capacity_mbps=10, traffic=traffic, seed=1)
    assert routed.paths[0].delay_ms == pytest.approx(measured.delay_ms[0], rel=0.25)


def one_link(capacity, rates, on_ms=2, off_ms=4):
    """A problem of EF sources on one link, and their simulated delay."""
    traffic = {"model": "on-off", "on_ms": on_ms, "off_ms": off_ms}
    links = [{"source": "a", "target": "b", "capacity_mbps": capacity}]
    problem = {
        "traffic": traffic,
        "links": links,
        "demands": [{"source": "a", "target": "b", "rate_mbps": rate} for rate in rates],
    }
    link = {"rates_mbps": [rates], "capacity_mbps": capacity, "traffic": traffic}
    return problem, optnet.run(InterfaceSimulator(), **link, packets=2_000_000, seed=1, jobs=1).delay_ms[0]


@pytest.mark.parametrize(
    ("link", "most"),
    [((80, [4] * 12), 1.8), ((1000, [550]), 1.5), ((20, [11], 8, 16), 1.25), ((80, [44], 20, 40), 1.5)],
    ids=["many sources", "a faster link", "longer bursts", "longer than any it saw"],
)
def test_a_saved_model_suits_other_problems(bursty, link, most):
    problem, measured = one_link(*link)
    assert 0.8 < optnet.run("routing", problem=problem, model=bursty.model).paths[0].delay_ms / measured < most


def test_it_says_when_sources_are_burstier_than_it_knows(bursty):
    problem, _ = one_link(50, [10], off_ms=20)
    assert "burstier" in optnet.run("routing", problem=problem, model=bursty.model).warnings[0]
