"""Each objective as a smooth merit, with the lower bound that the merit's costs give.

Peak and total utilization are linear programs. A barrier stands in for them, and is narrowed until it matters little.
"""

from ...delay.contract import DelayModel
from ..contract import Objective
from .flows import Flows
from .state import Merit

_FINEST_BARRIER = 2e-5
"""A barrier is narrowed to this relative gap at best. Past it, the steps run out of digits."""


def first_merit(objective: Objective, model: DelayModel) -> Merit:
    """The merit to start with."""
    linear, equilibrium = objective == "total-utilization", objective == "equilibrium"
    barrier = not equilibrium and (model.hard_capacity or not linear)
    return Merit(float(linear), float(barrier), 1.0, equilibrium, model.hard_capacity)


def objective_value(flows: Flows, objective: Objective) -> float:
    """The objective itself, rather than its merit."""
    if objective == "peak-utilization":
        return float(flows.utilization.max())
    return float(flows.utilization.sum()) if objective == "total-utilization" else flows.value()


def lower_bound(flows: Flows, objective: Objective, cheapest: float) -> float:
    """A bound by duality, from costs without pressures. `cheapest` is what all demands cost on their cheapest paths."""
    worth = float(flows.loads.links["price"] @ flows.problem.links.capacity_mbps)
    if objective == "peak-utilization":
        return cheapest / worth
    if objective == "total-utilization":
        return cheapest - worth
    if objective == "equilibrium" and flows.reading.past_knee:
        return 0.0
    return flows.value() - flows.reading.turnover + cheapest


def narrow(flows: Flows, objective: Objective, gap: float) -> bool:
    """Narrow the barrier of a linear objective. False if there is none, or it now costs less than `gap`."""
    merit, utilization = flows.merit, flows.utilization
    worth = flows.loads.links["price"] * flows.problem.links.capacity_mbps
    gap = max(gap, _FINEST_BARRIER)
    if objective == "peak-utilization":
        peak = float(utilization.max())
        if worth @ (peak - utilization) <= gap * peak * worth.sum():
            return False
        pole = peak + 0.3 * (merit.pole - peak)
        # The prices keep their sum, and with it the multipliers their meaning.
        barrier = worth.sum() / (pole / (pole - utilization) ** 2).sum()
        flows.merit = merit._replace(pole=pole, barrier=float(barrier))
    elif objective == "total-utilization" and worth @ (1 - utilization) > gap * utilization.sum():
        flows.merit = merit._replace(barrier=merit.barrier / 10)
    else:
        return False
    flows.sharpen()
    return True
