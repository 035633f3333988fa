"""The course of a solve: proofs, the relaxation, a first feasible routing, and then better ones."""

import math
from collections.abc import Callable
from contextlib import suppress

from ...delay.contract import DelayModel
from ..contract import Objective, Routing, RoutingRequest
from .bounds import LATENESS_TOLERANCE, T, tighten, unit_stiffness
from .exchange import complete, improve
from .flows import Flows, HaltedError, Snapshot
from .limits import dive, reroute, set_rates, settle, thin_paths
from .objectives import first_merit, narrow, objective_value
from .pricing import UNLIMITED
from .proofs import too_tight, unreachable
from .relaxation import Relaxation, relax
from .state import BY_SHARE, ENFORCED, IGNORED

_SEARCH_WORK = 1_500_000
"""The local search's budget, in steps times hops of known paths."""
_MOST_SEARCH_STEPS = 600


class Solver:
    """One solve. `run` returns the best feasible routing found, or else the least violating."""

    def __init__(
        self, request: RoutingRequest, model: DelayModel, objective: Objective, halted: Callable[[int], bool]
    ) -> None:
        self.request, self.objective = request, objective
        self.flows = Flows(request.problem, model, first_merit(objective, model), halted)
        self.relaxation = Relaxation()
        self.relaxed = True
        """Whether the answer is the relaxation's."""
        self._best: Snapshot | None = None
        self._rank = (math.inf, math.inf)

    def run(self, gap: float, effort: float, classic: bool) -> Routing:
        flows = self.flows
        if len(flows.pool.demands):
            with suppress(HaltedError):
                self._solve(gap, effort, classic)
        if self._best is not None:
            flows.restore(self._best)
        return flows.paths.routing()

    def _solve(self, gap: float, effort: float, classic: bool) -> None:
        flows, found = self.flows, self.relaxation
        empty_delay = flows.loads.delay.copy()
        if self.request.start is not None:
            flows.paths.adopt(self.request.start)
            flows.reload()
        flows.generate(0.0)
        found.proof = unreachable(flows) or too_tight(flows, empty_delay)
        if found.proof:
            return
        if self.objective == "peak-utilization" and not flows.merit.hard_capacity:
            flows.remeasure(pole=1.5 * float(flows.utilization.max()))
        given = flows.snapshot()
        relax(flows, self.objective, gap, found, classic)
        if found.proof or flows.reading.past_knee:
            return
        smooth = flows.snapshot()
        while narrow(flows, self.objective, gap):
            relax(flows, self.objective, gap, found, classic)
        if self._relaxation_is_feasible():
            return

        self.relaxed = False
        flows.restore(smooth)
        unit = T["start"] * unit_stiffness(flows)
        if self.request.start is not None:
            flows.restore(given._replace(margin=smooth.margin))
            if self._attempt(100 * unit, effort, classic):
                return self._refine(gap, effort)
        flows.restore(smooth)
        if self._attempt(unit, effort, classic):
            return self._refine(gap, effort)
        # At an equilibrium no demand has a faster path, so bounds that are hard to meet are often met near one.
        flows.restore(smooth._replace(merit=first_merit("equilibrium", flows.model)))
        relax(flows, "equilibrium", 1e-7, Relaxation())
        flows.merit = smooth.merit
        if self._attempt(1e5 * unit, effort, classic):
            return self._refine(gap, effort)
        return None

    def _relaxation_is_feasible(self) -> bool:
        flows = self.flows
        value, merit = flows.value(), flows.merit
        while len(thin := thin_paths(flows, self.request.min_share)):
            set_rates(flows, thin, 0.0)
        flows.remeasure(bounds=BY_SHARE, stiffness=1.0)
        punctual = flows.reading.lateness <= LATENESS_TOLERANCE
        flows.remeasure(bounds=IGNORED, stiffness=merit.stiffness)
        unharmed = flows.value() <= value * (1 + 1e-6) and not flows.reading.past_knee
        return punctual and unharmed and bool((flows.paths.used() <= flows.paths.limits).all())

    def _attempt(self, stiffness: float, effort: float, classic: bool) -> bool:
        """Seek a feasible routing from the current flows, raising the penalty from `stiffness`."""
        flows = self.flows
        if classic:
            tighten(flows, stiffness, 10 * T["end"], classic=True)
            stiffness = flows.merit.stiffness
        for lateness in (T["end"], T["end"] / 100):
            tighten(flows, stiffness, lateness)
            if (flows.paths.limits < UNLIMITED).any():
                dive(flows)
                self._reroute(lateness, effort)
            self._stiffness, stiffness = flows.merit.stiffness, 10 * flows.merit.stiffness
            soft, hopeless = flows.snapshot(), flows.reading.lateness > 10 * lateness
            if not hopeless:
                flows.remeasure(update=True, bounds=ENFORCED)
                if settle(flows, self.request.min_share):
                    self._keep()
                    return True
                flows.restore(soft)
            while len(thin := thin_paths(flows, max(self.request.min_share, 1e-3))):
                set_rates(flows, thin, 0.0)
            self._keep(flows.reading.lateness + 1e30 * flows.reading.past_knee + LATENESS_TOLERANCE)
            flows.restore(soft)
            if hopeless:
                break
        return False

    def _reroute(self, lateness: float, effort: float) -> None:
        flows = self.flows
        for _ in range(4):
            reroute(flows, 5 * self._steps(effort) + 100)
            if flows.reading.past_knee:
                flows.sharpen()
            elif flows.reading.lateness <= LATENESS_TOLERANCE:
                break
            flows.remeasure(stiffness=100 * flows.merit.stiffness)
        tighten(flows, flows.merit.stiffness, lateness)

    def _refine(self, gap: float, effort: float) -> None:
        """Improve a feasible routing, at every width of a linear objective's barrier."""
        flows, min_share = self.flows, self.request.min_share
        steps, stiffness = self._steps(effort), min(self._stiffness, T.get("cap", 1000) * unit_stiffness(flows))
        for turn in range(60):
            complete(flows, min_share, gap)
            self._keep()
            if turn % 3 == 0:
                improve(flows, min_share, stiffness, steps, self._keep)
            flows.remeasure(stiffness=stiffness)
            if not narrow(flows, self.objective, gap) or not settle(flows, min_share):
                break

    def _steps(self, effort: float) -> int:
        return round(effort * min(_MOST_SEARCH_STEPS, _SEARCH_WORK / self.flows.paths.filled))

    def _keep(self, violation: float = 0.0) -> None:
        rank = (violation, objective_value(self.flows, self.objective))
        if rank < self._rank:
            self._best, self._rank = self.flows.snapshot(), rank
