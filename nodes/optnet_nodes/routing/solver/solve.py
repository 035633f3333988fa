"""The course of a solve: proofs, the relaxation, a first feasible routing, and then better ones."""

import math
from contextlib import suppress
from typing import NamedTuple

from ..contract import Objective, Routing, RoutingRequest
from .bounds import LATENESS_TOLERANCE, tighten, unit_stiffness
from .branching import Brancher
from .delay_proofs import too_tight, total_delay, unavoidable_load
from .flows import Flows, HaltedError, Snapshot
from .limits import complete, dive, merge_thin, reroute, settle
from .objectives import first_merit, narrow, objective_value
from .placement import place_whole
from .proofs import unreachable
from .relaxation import Relaxation, relax
from .state import BY_SHARE, ENFORCED, IGNORED

_SEARCH_WORK = 1_500_000
"""The local search's budget, in steps times hops of known paths."""
_MOST_SEARCH_STEPS = 1_500
_LEAST_SEARCH_STEPS = 20
_MOST_WIDTHS = 60
_WIDTH_TO_CHOOSE_AT = 3
_NEARLY_PUNCTUAL = 3e-3
"""The lateness at which multipliers take over from the penalty by share."""


class Options(NamedTuple):
    """The router's settings that steer a solve."""

    gap: float
    effort: float
    classic: bool


class Solver:
    """One solve. `run` returns the best feasible routing found, or else the least violating."""

    def __init__(self, request: RoutingRequest, flows: Flows, objective: Objective, options: Options) -> None:
        self.request, self.flows, self.objective, self.options = request, flows, objective, options
        self.relaxation = Relaxation()
        self.relaxed = True
        """Whether the answer is the relaxation's."""
        self._best: Snapshot | None = None
        self._rank = (math.inf, math.inf)

    def run(self) -> Routing:
        flows = self.flows
        if not len(flows.pool.demands):
            self.relaxation.gap = 0.0
            return flows.paths.routing()
        with suppress(HaltedError):
            self._solve()
        if self._best is not None:
            flows.restore(self._best)
        elif self.relaxation.proof is None:
            merge_thin(flows, self.request.min_share)
        return flows.paths.routing()

    def _solve(self) -> None:
        flows, found, options = self.flows, self.relaxation, self.options
        if self.request.start is not None:
            flows.paths.adopt(self.request.start)
            flows.reload()
        flows.generate_relaxed()
        found.proof = unreachable(flows) or too_tight(flows)
        if found.proof:
            return
        if self.objective == "peak-utilization" and not flows.merit.hard_capacity:
            flows.remeasure(pole=1.5 * float(flows.utilization.max()))
        given = flows.snapshot()
        relax(flows, self.objective, options.gap, found, options.classic)
        if not found.proof and flows.confine():
            relax(flows, self.objective, options.gap, found, options.classic)
        if found.proof or flows.reading.past_knee:
            return
        smooth = flows.snapshot()
        while narrow(flows, self.objective, options.gap):
            relax(flows, self.objective, options.gap, found, options.classic)
        if self._relaxation_is_feasible():
            return
        self.relaxed = False
        if self._find_feasible(given, smooth):
            self._refine()
            return
        flows.restore(smooth)
        found.proof = total_delay(flows)
        if not found.proof and self._best is not None:
            flows.restore(self._best)
            found.proof = unavoidable_load(flows)

    def _relaxation_is_feasible(self) -> bool:
        flows = self.flows
        value = flows.value()
        merge_thin(flows, self.request.min_share)
        flows.remeasure(bounds=BY_SHARE, stiffness=1.0)
        punctual = flows.reading.lateness <= LATENESS_TOLERANCE
        flows.remeasure(bounds=IGNORED, stiffness=0.0)
        unharmed = flows.value() <= value * (1 + max(self.options.gap, 1e-9)) and not flows.reading.past_knee
        return punctual and unharmed and bool((flows.paths.used() <= flows.paths.limits).all())

    def _find_feasible(self, given: Snapshot, smooth: Snapshot) -> bool:
        """Try from the user's start, from the relaxation, by backtracking, from an equilibrium, and by branching."""
        flows = self.flows
        flows.restore(smooth)
        unit, value = unit_stiffness(flows), flows.value()
        if self.request.start is not None:
            flows.restore(given._replace(margin=smooth.margin))
            if self._attempt(300 * unit):
                return True
            flows.restore(smooth)
        if self._attempt(3 * unit):
            return True
        if flows.paths.limited and self._place_afresh(100 * unit):
            return True
        # At an equilibrium no demand has a faster path, so bounds that are hard to meet are often met near one.
        flows.restore(smooth._replace(merit=first_merit("equilibrium", flows.model)))
        relax(flows, "equilibrium", 1e-7, Relaxation())
        flows.merit = smooth.merit
        if self._attempt(3e5 * unit):
            return True
        if not flows.paths.limited and self.request.min_share <= _NEARLY_PUNCTUAL:
            return False
        flows.restore(smooth)
        flows.pool.demands["max_paths"] = flows.paths.limits
        return Brancher(flows, self.request.min_share, 1e4 * unit, self._steps(), self._keep).find(3 * value)

    def _attempt(self, stiffness: float) -> bool:
        """Seek a feasible routing from the current flows, raising the penalty from `stiffness`."""
        flows = self.flows
        if self.options.classic:
            tighten(flows, stiffness, 10 * _NEARLY_PUNCTUAL, classic=True)
            stiffness = flows.merit.stiffness
        for lateness in (_NEARLY_PUNCTUAL, _NEARLY_PUNCTUAL / 100):
            tighten(flows, stiffness, lateness)
            if flows.paths.limited:
                self._impose_limits(lateness)
            stiffness = 10 * flows.merit.stiffness
            soft, hopeless = flows.snapshot(), flows.reading.lateness > 10 * lateness
            if not hopeless:
                flows.remeasure(update=True, bounds=ENFORCED)
                if settle(flows, self.request.min_share):
                    self._keep()
                    return True
                flows.restore(soft)
            self._keep_violating()
            if hopeless:
                break
            flows.restore(soft)
        return False

    def _place_afresh(self, stiffness: float) -> bool:
        """Go on from the least violating routing by moving whole paths."""
        flows = self.flows
        if self._best is None:
            return False
        flows.restore(self._best)
        if not place_whole(flows, 3 * self._steps() + 200):
            return False
        flows.remeasure(stiffness=stiffness)
        if not settle(flows, self.request.min_share):
            return False
        self._keep()
        return True

    def _impose_limits(self, lateness: float) -> None:
        flows = self.flows
        dive(flows)
        for _ in range(3):
            reroute(flows, self._steps() // 2 + 100)
            if flows.reading.past_knee:
                flows.sharpen()
            elif flows.reading.lateness <= LATENESS_TOLERANCE:
                break
            flows.remeasure(stiffness=300 * flows.merit.stiffness)
        tighten(flows, flows.merit.stiffness, lateness)

    def _keep_violating(self) -> None:
        """Offer the current flows as the least violating, without the thin paths that a penalty by share lets be."""
        flows, least = self.flows, max(self.request.min_share, _NEARLY_PUNCTUAL)
        merge_thin(flows, least)
        flows.remeasure(bounds=ENFORCED)
        for _ in range(3):
            self._keep(max(flows.reading.lateness, LATENESS_TOLERANCE) + 1e30 * (flows.utilization.max() >= 1))
            flows.step()
            merge_thin(flows, least)

    def _refine(self) -> None:
        """Improve a feasible routing, at every width of a linear objective's barrier."""
        flows, min_share, steps = self.flows, self.request.min_share, self._steps()
        for width in range(_MOST_WIDTHS):
            if width == _WIDTH_TO_CHOOSE_AT:
                self._choose_afresh()
            complete(flows, min_share, 10 * self.options.gap)
            self._keep()
            stiffness = min(flows.merit.stiffness, 100 * unit_stiffness(flows))
            if width % 3 == 0 and steps >= _LEAST_SEARCH_STEPS:
                brancher = Brancher(flows, min_share, stiffness, steps // (1 + width), self._keep)
                brancher.improve(thorough=self.options.effort > 1)
            flows.remeasure(stiffness=stiffness)
            if not narrow(flows, self.objective, self.options.gap) or not settle(flows, min_share):
                break

    def _choose_afresh(self) -> None:
        """A narrower barrier favours other paths, which the penalty by share finds sooner than branching does."""
        flows = self.flows
        before, value = flows.snapshot(), flows.value()
        if not self._attempt(3 * unit_stiffness(flows)) or flows.value() >= value:
            flows.restore(before)

    def _steps(self) -> int:
        return round(self.options.effort * min(_MOST_SEARCH_STEPS, _SEARCH_WORK / self.flows.paths.filled))

    def _keep(self, violation: float = 0.0) -> None:
        rank = (violation, objective_value(self.flows, self.objective))
        if rank < self._rank:
            self._best, self._rank = self.flows.snapshot(), rank
