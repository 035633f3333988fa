"""Meeting the delay bounds.

Only a used path must meet its bound, which is not convex. A penalty times each path's share, raised step by step,
lets every late path either empty or get faster. On the paths that remain, multipliers then meet the bounds exactly.
"""

import math

import optnet

from .flows import Flows
from .state import BY_SHARE

LATENESS_TOLERANCE = 1e-7
_CLASSIC_STEPS = 100
_MOST_LEVELS = 40
_MOST_STEPS = 150


def unit_stiffness(flows: Flows) -> float:
    """The stiffness at which a lateness of 1 weighs about as much as a demand's whole cost."""
    return max(flows.reading.turnover, 1e-100) / len(flows.pool.demands)


def tighten(flows: Flows, stiffness: float, lateness: float, classic: bool = False) -> None:
    """Raise the penalty by share from `stiffness` until no used path is later than `lateness`, or that stalls."""
    history: list[float] = []
    for _ in range(_MOST_LEVELS):
        flows.remeasure(bounds=BY_SHARE, stiffness=stiffness)
        if classic:
            for _ in range(_CLASSIC_STEPS):
                flows.deviate()
        else:
            for _ in range(2):
                flows.step()
            if flows.generate(stiffness):
                flows.step()
        if flows.reading.past_knee:
            flows.sharpen()
        optnet.progress("meeting the delay bounds", flows.iterations)
        history.append(flows.reading.penalty / stiffness)
        stalled = flows.reading.penalty > 10 * flows.value() and len(history) > 2 and history[-1] > 0.9 * history[-3]
        if flows.reading.lateness <= lateness or stalled:
            return
        stiffness *= 3


def enforce(flows: Flows, target: float = math.inf) -> bool:
    """Find the best rates under which the open paths meet their bounds. Give up if that cannot beat `target`."""
    scale = flows.scale()
    previous, stalls = math.inf, 0
    for turn in range(_MOST_STEPS):
        needed = (flows.value() + flows.reading.penalty - target) / 2 if turn else 0.0
        gain = flows.step(needed)
        if gain < needed:
            return False
        if flows.reading.idle_pressure or not turn:
            flows.remeasure()
            continue
        reading, stiffness = flows.reading, flows.merit.stiffness
        if gain > 1e-9 * scale + stiffness * reading.residual**2:
            continue
        if reading.past_knee and flows.sharpen():
            continue
        if reading.residual <= LATENESS_TOLERANCE:
            break
        if reading.residual > 0.3 * previous:
            stiffness *= 10
            stalls = stalls + 1 if reading.residual > 0.9 * previous else 0
            if stalls > 3:
                break
        previous = reading.residual
        flows.remeasure(update=True, stiffness=stiffness)
    return flows.reading.lateness <= 5 * LATENESS_TOLERANCE and not flows.reading.past_knee
