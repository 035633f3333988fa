"""Route, replay, correct the model where it was wrong, and route again, until a fresh replay confirms the bounds."""

import numpy as np
from pydantic import Field, PositiveInt

import optnet
from optnet import Message, Node, calls, serves
from optnet_nodes.delay import DelayModel
from optnet_nodes.queueing import Replay, ReplayRequest
from optnet_nodes.queueing.intervals import SETTLED_MEMORIES
from optnet_nodes.queueing.layout import Layout
from optnet_nodes.queueing.simulator import Confidence, Packets
from optnet_nodes.routing import RoutingRequest, RoutingResult
from optnet_nodes.routing.audit import audited

from .budget import OVERRUN, Budget
from .correction import Corrections
from .proposal import propose

_DOUBLING_ROUNDS = 6
"""The tolerance grows by its first value in so many rounds, so that the routing comes to rest."""
_PATIENCE, _FAR = 6, 1.15
"""After so many rounds without progress, a routing with a delay of so many times its bound is given up."""


class Refinement(Message):
    """A request, a model to correct, and the replays of first routings, the last of which is the one to improve."""

    request: RoutingRequest
    model: DelayModel
    replays: tuple[Replay, ...]


class Round(Message):
    """One routing and its replay."""

    objective: float | None
    worst_ratio: float
    """The highest simulated delay as a share of its bound."""
    packets: int
    confirming: bool


class Refined(Message):
    """The routing that was confirmed, or else the one that came nearest, in its `replay`."""

    confirmed: bool
    confidence: float
    replay: Replay
    model: DelayModel
    """As corrected when it gave that routing."""
    rounds: tuple[Round, ...] = ()
    iterations: int = 0


def worst_ratio(replay: Replay) -> float:
    """The highest simulated delay as a share of its bound."""
    bounded = np.isfinite(replay.bound_ms) & (replay.delay_ms != 0)
    return float(np.nanmax(replay.delay_ms[bounded] / replay.bound_ms[bounded], initial=0.0))


def usable(result: RoutingResult) -> bool:
    """Whether a routing fails, if at all, only by its delays."""
    return result.objective is not None and (result.blame is None or result.blame.cause in {"delay", "bound"})


class Affordability(Message):
    """Why no replay within the budget could confirm a routing, if none could."""

    obstacle: str | None = None


class ClosedLoop(Node):
    """Corrects a delay model by replays of its routings, until a replay on fresh random numbers confirms one."""

    confidence: Confidence = 0.95
    """A routing that breaks a bound is confirmed with at most one minus this chance, all attempts together."""
    attempts: PositiveInt = 4
    """The most confirming replays."""
    rounds: PositiveInt = 30
    """The most routings."""
    packets: Packets = 120_000_000
    """The longest confirming replay, unless queues are too slow or noisy for it. Longer ones allow thinner margins."""
    tolerance: float = Field(default=0.003, ge=0, le=1)
    """The share of the objective that may be given up for wider margins, which a shorter replay confirms."""

    route = calls(RoutingRequest, RoutingResult)
    replay = calls(ReplayRequest, Replay)

    @serves
    def refine(self, task: Refinement) -> Refined:
        """Improve a routing until it is confirmed, or the rounds run out."""
        problem, corrections = task.request.problem, Corrections(task.request, task.model)
        for earlier in task.replays[:-1]:
            corrections.observe(earlier)
        replay, model, iterations = task.replays[-1], task.model, 0
        nearest = Refined(
            confirmed=False, confidence=self.confidence, replay=min(task.replays, key=worst_ratio), model=model
        )
        rounds: list[Round] = []
        while not (nearest.confirmed or self._exhausted(rounds) or optnet.stopping()):
            optnet.progress("correcting the model by replays", len(rounds))
            corrections.observe(replay)
            if rounds and (obstacle := self._obstacle(replay.memory_packets)):
                optnet.warn(obstacle)
                break
            budget = Budget(corrections, replay, self.packets, self._risk(rounds))
            tolerance = self.tolerance * (1 + len(rounds) / _DOUBLING_ROUNDS)
            routed, margins, planned, good_enough = propose(self.route, corrections, budget, tolerance)
            iterations += routed.iterations

            confirmation = None
            present = audited(problem, replay.routing, corrections.corrected(), routed.objective_name)
            if self._last_chance(rounds) or not usable(routed):
                if worst_ratio(nearest.replay) >= 1:
                    break
                replay, model, confirmation = nearest.replay, nearest.model, budget.last_confirmation()
            elif (present.objective or 0) <= good_enough:
                # Once corrections have cost as much as a longer replay would, that replay is the better buy.
                confirmation = budget.confirmation(max(planned, _correcting_packets(rounds)))
            if confirmation:
                routing, (packets, looks) = replay.routing, confirmation
            else:
                routing, model = corrections.towards(routed.routing, margins), corrections.corrected()
                packets, looks = budget.correcting(planned, len(rounds)), 1
            replay = self.replay(
                ReplayRequest(
                    problem=problem,
                    paths=routing,
                    packets=packets,
                    looks=looks,
                    confidence=max(1 - 2 * budget.risk, 0.5),  # of two sides, of which only the upper one matters
                    packet_scale=replay.packet_scale,
                )
            )
            if optnet.stopping():
                break

            objective, ratio = audited(problem, routing, model, routed.objective_name).objective, worst_ratio(replay)
            confirming = confirmation is not None
            rounds.append(Round(objective=objective, worst_ratio=ratio, packets=replay.packets, confirming=confirming))
            confirmed = confirming and bool(replay.confirmed.all())
            if confirmed or ratio < max(worst_ratio(nearest.replay), 1):
                nearest = nearest.replace(confirmed=confirmed, replay=replay, model=model)
        return nearest.replace(rounds=rounds, iterations=iterations)

    @serves
    def afford(self, request: ReplayRequest) -> Affordability:
        """Tell, without simulating, whether replays of a routing like this one can cover its slowest queue."""
        layout = Layout(request.problem, request.paths, request.packet_scale)
        return Affordability(obstacle=self._obstacle(layout.memory_packets))

    def _obstacle(self, memory_packets: float) -> str | None:
        needed = SETTLED_MEMORIES * memory_packets
        if needed <= OVERRUN * self.packets:
            return None
        return (
            f"the queues change too slowly: a replay would need {needed:,.0f} packets to confirm anything; "
            f"raise loop.packets to at least {needed / OVERRUN:,.0f}"
        )

    def _risk(self, rounds: list[Round]) -> float:
        """Of the next attempt; early ones get more. The worst path must pass too, so more paths add no risk."""
        left = self.attempts - sum(each.confirming for each in rounds)
        return (1 - self.confidence) * left / (self.attempts * (self.attempts + 1) / 2)

    def _last_chance(self, rounds: list[Round]) -> bool:
        return len(rounds) == self.rounds - 1 or _correcting_packets(rounds) > OVERRUN * self.packets

    def _exhausted(self, rounds: list[Round]) -> bool:
        ratios = [each.worst_ratio for each in rounds]
        stuck = len(ratios) > _PATIENCE and min(ratios[-_PATIENCE:]) > max(min(ratios[:-_PATIENCE]) * 0.97, _FAR)
        return stuck or len(rounds) == self.rounds or sum(each.confirming for each in rounds) == self.attempts


def _correcting_packets(rounds: list[Round]) -> int:
    return sum(each.packets for each in rounds if not each.confirming)
