import numpy as np
import pytest

from optnet_nodes.delay import BprDelay, MM1Delay
from optnet_nodes.routing import Routing
from optnet_nodes.routing.audit import audited
from optnet_nodes.topologies import read_problem
from tests.nodes.routing.cases import demand, link


def audit(paths, rate=60, model=None, objective="congestion", **limits):
    links = [link("a", "b", 100), link("b", "c", 100), link("a", "c", 50)]
    routing = Routing(
        demand=[0] * len(paths),
        rate_mbps=list(paths.values()),
        start=np.cumsum([0, *map(len, paths)]),
        links=sum(paths, ()),
    )
    problem = read_problem({"links": links, "demands": [demand("a", "c", rate, **limits)]})
    return audited(problem, routing, model or MM1Delay(), objective)


@pytest.mark.parametrize(
    ("objective", "value"),
    [
        ("congestion", 2.25),
        ("total-utilization", 1.2),
        ("peak-utilization", 0.5),
        ("equilibrium", -10 * np.log(0.5 * 0.5 * 0.8)),
    ],
)
def test_a_sound_routing_is_measured(objective, value):
    result = audit({(0, 1): 50, (2,): 10}, objective=objective, max_delay_ms=0.4)
    assert (result.status, result.blame) == ("feasible", None)
    assert result.objective == pytest.approx(value)
    assert [path.delay_ms for path in result.paths] == pytest.approx([0.4, 0.25])


@pytest.mark.parametrize(
    ("paths", "limits", "cause"),
    [
        ({}, {}, "unrouted"),
        ({(0, 1): 59.999}, {}, "unrouted"),
        ({(0, 1): 10, (2,): 50}, {}, "overload"),
        ({(0, 1): 50, (2,): 10}, {"max_delay_ms": 0.39999}, "delay"),
        ({(0, 1): 50, (2,): 10}, {"max_hops": 1}, "limit"),
        ({(0, 1): 50, (2,): 10}, {"max_paths": 1}, "limit"),
        ({(0, 1): 60 - 1e-7, (2,): 1e-7}, {}, "limit"),
    ],
)
def test_every_fault_is_caught(paths, limits, cause):
    result = audit(paths, **limits)
    assert (result.status, result.blame.cause, result.blame.demands) == ("not-found", cause, (0,))


def test_a_soft_capacity_may_be_passed():
    assert audit({(2,): 60}, model=BprDelay(), objective="equilibrium").status == "feasible"


@pytest.mark.parametrize("path", [(0,), (1,), (0, 2), ()])
def test_a_path_that_does_not_join_its_ends_is_a_defect(path):
    with pytest.raises(ValueError, match="does not lead"):
        audit({path: 60})
