"""Route, replay, correct the model where it was wrong, and route again, until a fresh replay confirms the bounds."""

from statistics import NormalDist

import numpy as np
from pydantic import PositiveInt

import optnet
from optnet import Message, Node, calls, serves
from optnet_nodes.delay import DelayModel
from optnet_nodes.queueing import Replay, ReplayRequest
from optnet_nodes.queueing.intervals import SETTLED_MEMORIES
from optnet_nodes.queueing.simulator import Confidence, Packets
from optnet_nodes.routing import RoutingRequest, RoutingResult
from optnet_nodes.routing.audit import audited

from .correction import Corrections

_LEAST_PACKETS = 1_000_000
_WANTED_ERRORS = 0.01, 0.025
"""The relative standard error of the tight paths in a confirming replay: the aim, and the most that is tolerable."""
_FIRST_SHARE, _LAST_SHARE, _GROWTH = 1 / 48, 1 / 5, 1.3
"""Correcting replays grow from the first share of a confirming one to the last."""
_SPARE_ERRORS = 3.5
"""Paths are routed this many standard errors below the point at which confirmation would just fail."""
_BUDGET = 4
"""Times `packets`: the most for all correcting replays together, and for one that a slow queue draws out."""
_LEAST_MARGIN, _WIDEST_MARGIN = 0.015, 0.25
_WORTHWHILE_GAIN = 1e-3
_PATIENCE, _FAR = 6, 1.15
"""After so many rounds without progress, a routing with a delay of so many times its bound is given up."""


class Refinement(Message):
    """A request, a model to correct, and the replay of a first routing."""

    request: RoutingRequest
    model: DelayModel
    replay: Replay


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

    route = calls(RoutingRequest, RoutingResult)
    replay = calls(ReplayRequest, Replay)

    @serves
    def refine(self, task: Refinement) -> Refined:
        """Improve a routing until it is confirmed, or the rounds run out."""
        problem, corrections = task.request.problem, Corrections(task.request, task.model)
        replay, model, iterations = task.replay, task.model, 0
        nearest = Refined(confirmed=False, confidence=self.confidence, replay=replay, model=model)
        rounds: list[Round] = []
        while not (nearest.confirmed or self._exhausted(rounds) or optnet.stopping()):
            optnet.progress("correcting the model by replays", len(rounds))
            corrections.observe(replay)
            full = self._full_length(corrections, replay)
            if rounds and full < SETTLED_MEMORIES * replay.memory_packets:
                optnet.warn("the queues change too slowly for a replay to confirm anything; raise loop.packets")
                break
            routed = self._proposal(corrections, full)
            iterations += routed.iterations

            enough = _sufficient_length(corrections, self._needed_errors, full, replay)
            last = self._last_chance(rounds) or not usable(routed)
            confirming = worst_ratio(replay) < 1 if last else bool(enough) and not _improves(routed, rounds)
            if confirming:
                routing, packets = replay.routing, enough or full
            elif last:
                break
            else:
                routing, model = corrections.towards(routed.routing), corrections.corrected()
                packets = max(int(full * min(_FIRST_SHARE * _GROWTH ** len(rounds), _LAST_SHARE)), _LEAST_PACKETS // 10)
            two_sided = max(1 - 2 * self._risk, 0.5)
            replay = self.replay(ReplayRequest(problem=problem, paths=routing, packets=packets, confidence=two_sided))
            if optnet.stopping():
                break

            objective, ratio = audited(problem, routing, model, routed.objective_name).objective, worst_ratio(replay)
            rounds.append(Round(objective=objective, worst_ratio=ratio, packets=packets, confirming=confirming))
            confirmed = confirming and bool(replay.confirmed.all())
            if confirmed or ratio < max(worst_ratio(nearest.replay), 1):
                nearest = nearest.replace(confirmed=confirmed, replay=replay, model=model)
        return nearest.replace(rounds=rounds, iterations=iterations)

    def _proposal(self, corrections: Corrections, full: int) -> RoutingResult:
        """A routing with the widest margins that the router can keep, or else one that is less late than now.

        Asking for too much would bring a least-violating routing, which may sacrifice any path and any link.
        """
        errors = (self._needed_errors + _SPARE_ERRORS) * corrections.scatter / np.sqrt(full)
        wanted = np.minimum(_LEAST_MARGIN + errors, _WIDEST_MARGIN)
        lateness = np.where(corrections.known.rate_mbps > 0, np.minimum(corrections.headroom(), 0), 0)
        for margins in (wanted, 0.7 * wanted, 0.4 * wanted, 0 * wanted, lateness / 2):
            routed = self.route(corrections.next_request(margins))
            if routed.status == "feasible":
                break
        return routed

    @property
    def _risk(self) -> float:
        """Of one attempt. A routing passes only if its worst path does, so the number of paths adds none."""
        return (1 - self.confidence) / self.attempts

    @property
    def _needed_errors(self) -> float:
        """About how many standard errors a path's upper limit lies above its mean, skewness included."""
        return 1.15 * NormalDist().inv_cdf(1 - self._risk)

    def _last_chance(self, rounds: list[Round]) -> bool:
        spent = sum(each.packets for each in rounds if not each.confirming)
        return len(rounds) == self.rounds - 1 or spent > _BUDGET * self.packets

    def _exhausted(self, rounds: list[Round]) -> bool:
        ratios = [each.worst_ratio for each in rounds]
        stuck = len(ratios) > _PATIENCE and min(ratios[-_PATIENCE:]) > max(min(ratios[:-_PATIENCE]) * 0.97, _FAR)
        return stuck or len(rounds) == self.rounds or sum(each.confirming for each in rounds) == self.attempts

    def _full_length(self, corrections: Corrections, replay: Replay) -> int:
        """The packets that measure the tight paths precisely, within the budget."""
        tight = (corrections.known.rate_mbps > 0) & (corrections.headroom() < 0.5)
        precise, tolerable = (corrections.scatter[tight].max(initial=0.0) / np.array(_WANTED_ERRORS)) ** 2
        necessary = min(max(tolerable, _settled_length(replay)), _BUDGET * self.packets)
        return int(max(min(max(precise, _LEAST_PACKETS), self.packets), necessary))


def _improves(routed: RoutingResult, rounds: list[Round]) -> bool:
    """Whether the router's proposal is worth another round."""
    present = rounds[-1].objective if rounds else None
    return present is None or (routed.objective or 0) < present * (1 - _WORTHWHILE_GAIN)


def _settled_length(replay: Replay) -> float:
    return 4 * SETTLED_MEMORIES * replay.memory_packets


def _sufficient_length(corrections: Corrections, needed_errors: float, full: int, replay: Replay) -> int | None:
    """The shortest replay that would probably confirm the present routing, if one up to the full length would."""
    used = corrections.known.rate_mbps > 0
    headroom, doubt = corrections.headroom()[used], corrections.paths.variance[used]
    chance = np.vectorize(NormalDist().cdf, otypes=[float])
    for share, wanted in [(1 / 16, 0.99), (1 / 4, 0.95), (1 / 2, 0.9), (1, 0.75)]:
        packets = int(min(max(share * full, _settled_length(replay), _LEAST_PACKETS), full))
        error = corrections.scatter[used] / np.sqrt(packets)
        if chance((headroom - needed_errors * error) / np.sqrt(doubt + error**2 + 1e-12)).prod() >= wanted:
            return packets
    return None
