"""The choice among delay models by how their routings fare in replay."""

from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import optnet
from optnet import InputError, Message, Node, calls, serves
from optnet_nodes.delay import DelayModel, LearnedDelay
from optnet_nodes.queueing import Replay, ReplayRequest
from optnet_nodes.queueing.simulator import Packets, PacketScale
from optnet_nodes.routing import Routing, RoutingRequest, RoutingResult

from .closed_loop import usable, worst_ratio


class Contest(Message):
    """Models to route one request with. Its `start` gives the links' first constants."""

    request: RoutingRequest
    models: tuple[DelayModel, ...]
    packet_scale: PacketScale = 1.0


class Trial(Message):
    """How one model's routing fared in replay, or why there is none."""

    name: str
    chosen: bool = False
    reason: str | None = None
    """Why the router cannot use the model."""
    objective: float | None = None
    broken_bounds: int | None = None
    """The demands with a path whose whole interval lies above its bound."""
    worst_ratio: float | None = None
    """The highest simulated delay as a share of its bound."""
    typical_factor: float | None = None
    """The factor by which a path's predicted queueing and transmission miss the simulated, as a geometric mean."""
    model: DelayModel = Field(exclude=True)
    routed: RoutingResult | None = Field(default=None, exclude=True)
    replay: Replay | None = Field(default=None, exclude=True)

    @property
    def score(self) -> float:
        """Lower is better. Accuracy counts as well as broken bounds, so that luck alone does not win."""
        if self.worst_ratio is None or self.typical_factor is None:
            return np.inf
        return max(self.worst_ratio, 1) * self.typical_factor**2


class Standings(Message):
    """The trials, best first."""

    trials: tuple[Trial, ...]


def broken_bounds(replay: Replay) -> int:
    """The number of demands with a path whose whole interval lies above its bound."""
    return len(np.unique(replay.routing.demand[replay.broken]))


class ReplaySelection(Node):
    """Routes with each delay model, replays each routing, and ranks the models."""

    packets: Packets = 6_000_000
    """The longest replay."""
    precision: PositiveFloat = 0.25
    """A replay ends once the half-width of every path's interval is this share of its mean."""
    passes: PositiveInt = 3
    """How often a learned model routes, with the links' constants recomputed in between."""

    route = calls(RoutingRequest, RoutingResult)
    replay = calls(ReplayRequest, Replay)

    @serves
    def select(self, contest: Contest) -> Standings:
        """Try every model."""
        optnet.progress("routing with each delay model")
        trials = [self._routed(contest.request, model) for model in contest.models]
        # Where no bound binds under them, different models give one routing.
        routings = list(dict.fromkeys(trial.routed.routing for trial in trials if trial.routed))
        extent: dict[str, Any] = {
            "packets": self.packets,
            "precision": self.precision,
            "packet_scale": contest.packet_scale,
        }
        requests = [ReplayRequest(problem=contest.request.problem, paths=routing, **extent) for routing in routings]
        replays = dict(zip(routings, self.replay.map(requests), strict=True))
        trials = [_judged(trial, replays[trial.routed.routing]) if trial.routed else trial for trial in trials]
        trials.sort(key=lambda trial: (trial.replay is None, trial.score))
        if trials[0].replay is None:
            raise InputError(f"no delay model gave a routing; {trials[0].name}: {trials[0].reason}")
        return Standings(trials=(trials[0].replace(chosen=True), *trials[1:]))

    def _routed(self, request: RoutingRequest, model: DelayModel) -> Trial:
        learned = isinstance(model, LearnedDelay)
        if not model.increasing:
            reason = model.obstacle if isinstance(model, LearnedDelay) else "it is not known to increase with load"
            return Trial(name=model.name, model=model, reason=reason)
        routing: Routing | None = request.start
        for _ in range(self.passes if learned else 1):
            model = model.adapted(request.problem, routing) if routing else model
            routed = self.route(request.replace(model=model, start=routing))
            routing = routed.routing
        if not usable(routed):
            return Trial(name=model.name, model=model, reason=routed.blame.message if routed.blame else None)
        return Trial(name=model.name, model=model, routed=routed, objective=routed.objective)


def _judged(trial: Trial, replay: Replay) -> Trial:
    assert trial.routed is not None
    problem, moving = trial.routed.problem, replay.routing.hops > 0
    propagation = replay.routing.along(problem, problem.links.propagation_ms[:, None])
    ratio = (replay.delay_ms - propagation)[moving] / (trial.routed.path_delay_ms - propagation)[moving]
    ratio = ratio[~np.isnan(ratio)]  # a thin path, or a replay that was cut short, measures nothing
    return trial.replace(
        replay=replay,
        broken_bounds=broken_bounds(replay),
        worst_ratio=worst_ratio(replay),
        typical_factor=np.exp(np.abs(np.log(ratio)).mean()) if len(ratio) else np.nan,
    )
