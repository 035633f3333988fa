"""The orchestrator of `qos-routing`."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

import optnet
from optnet import InputError, Node, calls, serves
from optnet_nodes.delay import DelayModel, DelayRequest, MM1Delay
from optnet_nodes.delay.learned import without_bounds
from optnet_nodes.queueing import Replay, ReplayRequest
from optnet_nodes.queueing.simulator import Packets, PacketScale
from optnet_nodes.routing import RoutingRequest, RoutingResult
from optnet_nodes.routing.contract import Blame

from .budget import packet_scale
from .closed_loop import Affordability, Refined, Refinement, usable
from .delay_request import DelayStudy
from .delay_result import DelayModelResult
from .qos_result import Comparison, QosRoutingResult, concluded
from .replay_selection import Contest, Standings, Trial

_BASELINE_PRECISION = 0.25
_UNREPLAYED = Blame(cause="delay", message="the run ended before any routing was replayed; this one is from M/M/1")


class QosRouting(Node):
    """Has delay models learned, the best chosen by replay, and its routing corrected until its bounds hold."""

    min_share: float = Field(default=0.01, ge=1e-5, le=1)
    """Thinner paths are merged away, unless the request sets its own least share."""
    baseline_packets: Packets = 6_000_000
    """The longest replay of the baseline."""
    packet_scale: PacketScale | None = None
    """How many times larger simulated packets are; by default 1, or more on fast links whose bounds allow it."""

    route = calls(RoutingRequest, RoutingResult)
    baseline = calls(RoutingRequest, RoutingResult)
    formulas = calls(DelayRequest, DelayModel, many=True, optional=True)  # type: ignore[type-abstract]
    learn = calls(DelayStudy, DelayModelResult)
    select = calls(Contest, Standings)
    refine = calls(Refinement, Refined)
    afford = calls(ReplayRequest, Affordability, beside="refine")
    replay = calls(ReplayRequest, Replay)

    @serves
    def solve(self, request: RoutingRequest) -> QosRoutingResult:
        """Find a routing whose bounds hold in a packet simulation."""
        from optnet_nodes.rehearsal import rehearsing

        problem = request.problem
        if problem.links.bpr is not None:
            raise InputError("a road network has no packets to simulate; use the network `routing`")
        if "min_share" not in request.model_fields_set:
            request = request.replace(min_share=self.min_share)
        # What M/M/1 proves holds under any traffic: no path, an overloaded cut, a bound below the empty network's.
        with rehearsing(rehearse):
            classic = self.route(request.replace(model=MM1Delay()))
        proved = classic.status == "infeasible" and classic.blame and classic.blame.cause != "delay"
        if proved or not usable(classic) or not classic.link_load_mbps.any():
            return _unsimulated(classic)
        unreplayed = _unsimulated(classic, status="not-found", blame=_UNREPLAYED)
        optnet.best_so_far(unreplayed)
        scale = self.packet_scale or packet_scale(problem, classic.routing)
        first_replay = ReplayRequest(problem=problem, paths=classic.routing, packet_scale=scale)
        if self.afford.servers and (obstacle := self.afford(first_replay).obstacle):
            optnet.warn(obstacle)
            return unreplayed
        free = self.route(request.replace(problem=without_bounds(problem), model=MM1Delay(), start=None))

        learned = None if request.model else self.learn(_study(classic, scale))
        if optnet.stopping():
            return unreplayed
        models = [request.model] if learned is None else list(learned.contenders or [learned.model])
        formulas = [MM1Delay(), *self.formulas.broadcast(DelayRequest(problem=problem))]
        first = request.replace(start=request.start or classic.routing)
        standings = self.select(
            Contest(request=first, models=tuple(dict.fromkeys([*models, *formulas])), packet_scale=scale)
        )
        trials = standings.trials
        comparison = self._compared(request, trials, scale)
        if optnet.stopping():
            return unreplayed
        # A model's errors can lead it to costly detours, so corrections start where the load is best spread.
        tried = [trial.replay for trial in trials if trial.replay and (trial.chosen or trial.model == MM1Delay())]
        refined = self.refine(Refinement(request=request, model=trials[0].model, replays=tuple(dict.fromkeys(tried))))
        found: dict[str, Any] = {
            "models": trials,
            "learning": learned,
            "comparison": comparison,
            # The equilibrium's value depends on the delay model, and so does its bound.
            "lower_bound": None if free.objective_name == "equilibrium" else free.lower_bound,
        }
        return concluded(problem, classic.objective_name, refined, **found)

    def _compared(self, request: RoutingRequest, trials: Sequence[Trial], scale: float) -> list[Comparison]:
        optnet.progress("replaying ECMP, for comparison")
        ecmp = self.baseline(request.replace(model=MM1Delay(), start=None))
        replay = self.replay(
            ReplayRequest(
                problem=request.problem,
                paths=ecmp.routing,
                packets=self.baseline_packets,
                precision=_BASELINE_PRECISION,
                packet_scale=scale,
            )
        )
        return [Comparison.of("ECMP", ecmp, replay)] + [
            Comparison.of(trial.name, trial.routed, trial.replay)
            for trial in trials
            if trial.model == MM1Delay() and trial.routed and trial.replay
        ]


def rehearse() -> None:
    """Tiny runs of the steps that follow the first routing."""
    brief: dict[str, Any] = {"orchestrator.samples": 50, "simulator.max_packets": 5000, "regressor.hidden": [2]}
    optnet.run("delay-model", max_sources=2, capacity_mbps=10, seed=0, jobs=1, **brief)
    optnet.run("network-simulation", paths=optnet.run("ECMP", jobs=1), packets=1000, jobs=1)


def _unsimulated(classic: RoutingResult, **changes: Any) -> QosRoutingResult:
    """The M/M/1 routing as the answer, without its lower bound, which may not hold for other delays."""
    return QosRoutingResult.model_validate(classic.field_values() | {"lower_bound": None} | changes)


def _study(first: RoutingResult, scale: float) -> DelayStudy:
    """Loads a little beyond those of a first routing."""
    peak = (first.link_load_mbps.sum(axis=1) / first.problem.links.capacity_mbps).max()
    return DelayStudy.of(first.problem, first.routing, max_load=min(peak + 0.4 * (1 - peak), 0.98), packet_scale=scale)
