import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet.testing import check_node
from optnet_nodes import BPR, MM1, PriorityQueue, StandardDelay
from optnet_nodes.delay import BprDelay, DelayModel, MM1Delay, PriorityDelay
from optnet_nodes.topologies import read_problem

PROBLEM = read_problem(
    {
        "links": [{"source": "a", "target": "b", "capacity_mbps": 100, "propagation_ms": 2}],
        "demands": [{"source": "a", "target": "b", "rate_mbps": 1}],
    }
)
MODELS = [MM1Delay(), PriorityDelay(), PriorityDelay(strict=True), BprDelay(), BprDelay(b=1, power=1)]
LOADS = st.lists(st.floats(0.1, 32), min_size=3, max_size=3).map(lambda loads: np.array([loads]))


def columns(model, loads):
    return loads if model.by_class else loads.sum(axis=1, keepdims=True)


def test_known_values():
    loads = np.array([[20.0, 30.0, 10.0]])
    residual = 0.6 * 0.1  # the utilization times the mean service time
    assert MM1Delay().on(PROBLEM)(np.array([[60.0]]))[0] == pytest.approx(10 / 40)
    shared = 0.1 + residual / np.array([0.8, 0.8 * 0.4, 0.8 * 0.4])
    assert PriorityDelay().on(PROBLEM)(loads)[0][0] == pytest.approx(shared)
    strict = 0.1 + residual / np.array([0.8, 0.8 * 0.5, 0.5 * 0.4])
    assert PriorityDelay(strict=True).on(PROBLEM)(loads)[0][0] == pytest.approx(strict)
    assert BprDelay().on(PROBLEM)(np.array([[200.0]]))[0] + 2 == pytest.approx(2.1 * (1 + 0.15 * 16))


@pytest.mark.parametrize("strict", [False, True])
@given(loads=LOADS)
def test_priority_conserves_the_mean_delay(strict, loads):
    delay = PriorityDelay(strict=strict).on(PROBLEM)(loads)[0]
    assert np.average(delay, weights=loads) == pytest.approx(10 / (100 - loads.sum()))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@given(loads=LOADS)
def test_slopes_match_finite_differences(model, loads):
    delays, loads = model.on(PROBLEM), columns(model, loads)
    slope = delays(loads)[1]
    assert (slope >= 0).all()
    for loading, step in enumerate(1e-4 * np.eye(loads.shape[1])):
        difference = (delays(loads + step)[0] - delays(loads - step)[0]) / 2e-4
        assert slope[:, :, loading] == pytest.approx(difference, rel=1e-5, abs=1e-10)


@pytest.mark.parametrize("model", [MM1Delay(), BprDelay()], ids=repr)
@given(loads=LOADS)
def test_integrals_match_quadrature(model, loads):
    loads = columns(model, loads)
    assert model.integral(PROBLEM, loads) == pytest.approx(DelayModel.integral(model, PROBLEM, loads))


@pytest.mark.parametrize(
    ("node", "model"),
    [
        (StandardDelay(), MM1Delay()),
        (MM1(), MM1Delay()),
        (PriorityQueue(strict=True), PriorityDelay(strict=True)),
        (BPR(power=2), BprDelay(power=2)),
    ],
)
def test_nodes_serve_their_models(node, model):
    assert check_node(node, problem=PROBLEM) == model
    assert optnet.run("routing", problem=PROBLEM, delay=node).delay_model == model.name
