"""The convex problem without limits on paths, and with delay bounds ignored or judged in the empty network."""

from dataclasses import dataclass

import optnet

from ..contract import Blame, Objective
from .flows import Flows
from .objectives import lower_bound
from .proofs import overloaded_cut

_MOST_ROUNDS = 300
_MOST_CLASSIC_STEPS = 5_000
_PATIENCE = 12


@dataclass
class Relaxation:
    """What the relaxation has shown."""

    lower_bound: float = 0.0
    gap: float = 1.0
    proof: Blame | None = None


def relax(flows: Flows, objective: Objective, gap: float, found: Relaxation, classic: bool = False) -> None:
    """Alternate steps and new paths until the relative gap is `gap`, or stops closing."""
    capped = flows.merit.hard_capacity or objective == "congestion"
    least, waited = 1.0, 0
    for _ in range(_MOST_CLASSIC_STEPS if classic else _MOST_ROUNDS):
        turnover, past_knee = flows.reading.turnover, flows.reading.past_knee
        cheapest = flows.generate_relaxed()
        found.gap = max(1 - cheapest / turnover, 0.0) if turnover > 0 else 0.0
        found.lower_bound = max(found.lower_bound, lower_bound(flows, objective, cheapest))
        optnet.progress("routing", flows.iterations)
        if past_knee and capped and (proof := overloaded_cut(flows, cheapest)):
            found.proof = proof
            return
        least, waited = (found.gap, 0) if found.gap < 0.9 * least else (least, waited + 1)
        stalled = waited > _PATIENCE and not classic
        if past_knee and (found.gap < 0.02 or stalled) and flows.sharpen():
            least = 1.0
        elif stalled or turnover - cheapest <= gap * min(turnover, flows.scale()):
            return
        if classic:
            flows.deviate()
            continue
        first = flows.step()
        for _ in range(3):
            if flows.step() <= 0.03 * first:
                break
