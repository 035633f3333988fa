"""How long a replay must be to confirm a routing, and how much room its paths must leave for that."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from optnet import FloatArray
from optnet_nodes.delay.formulas import PriorityDelay, packet_kbits
from optnet_nodes.queueing import Replay
from optnet_nodes.queueing.intervals import TRUSTED_MEMORIES
from optnet_nodes.routing import Routing
from optnet_nodes.topologies.problem import RoutingProblem
from optnet_nodes.topologies.shortest import shortest_trees

from .correction import Corrections

OVERRUN = 4
"""Times the budget: the most for all correcting replays together, and for one that a slow queue draws out."""
_LOOKS = 3
_LEAST_PACKETS, _CHEAP_PACKETS = 1_000_000, 4_000_000
_WANTED_ERRORS = 0.01, 0.025
"""The relative standard error of the tight paths in the longest replay: the aim, and the most that is tolerable."""
_SPARE_ERRORS = 3.0
"""Paths are routed this many standard errors below the point at which confirmation would just fail."""
_LEAST_MARGIN, _WIDEST_MARGIN = 0.015, 0.25
_FIRST_CHANCE, _LAST_CHANCE = 0.4, 0.65
"""How likely a replay must be to confirm at its first look, and by its last."""
_FIRST_SHARE, _LAST_SHARE, _GROWTH = 1 / 48, 1 / 4, 1.3
"""Correcting replays grow from the first share of the longest confirming one to the last share of the planned one."""
_CYCLE_PACKETS = 2500
"""Packets in one On/Off cycle of the whole network, below which they are not made larger."""
_SCALED_SHARE = 0.1
"""The share of a demand's room for queueing that larger packets may take up."""


def packet_scale(problem: RoutingProblem, routing: Routing) -> float:
    """How many times larger the replays' packets can be, while that takes little from any demand's bound.

    A replay must cover many bursts, however many packets they hold. Fewer and larger packets keep the bursts, and
    wait longer, so they err on the safe side.
    """
    traffic, demands = problem.traffic, problem.demands
    cycle_ms = (traffic.on_ms + traffic.off_ms) * (traffic.model == "on-off")
    wanted = cycle_ms * routing.rate_mbps[routing.hops > 0].sum() / packet_kbits(problem) / _CYCLE_PACKETS
    if wanted < 2:
        return 1.0
    roots, row = np.unique(demands.source, return_inverse=True)
    nearest = shortest_trees(problem, problem.links.propagation_ms + 1e-12, roots).distance[row, demands.target]
    room = (demands.max_delay_ms[routing.demand] - nearest[routing.demand])[routing.hops > 0]
    queueing = routing.along(problem, PriorityDelay().on(problem)(routing.loads(problem))[0])[routing.hops > 0]
    return float(max(np.floor(min(wanted, _SCALED_SHARE * (room / queueing).min())), 1))


class Confirmation(NamedTuple):
    """A replay that may end early: its greatest length, and how often it looks at its intervals."""

    packets: int
    looks: int


class Budget:
    """The lengths worth considering for the next confirming replay, which may take this `risk`."""

    def __init__(self, corrections: Corrections, replay: Replay, packets: int, risk: float) -> None:
        self.corrections, self.risk = corrections, risk
        tight = (corrections.known.rate_mbps > 0) & (corrections.headroom() < 0.5)
        precise, tolerable = (corrections.scatter[tight].max(initial=0.0) / np.array(_WANTED_ERRORS)) ** 2
        trusted = TRUSTED_MEMORIES * replay.memory_packets
        necessary = min(max(tolerable, trusted), OVERRUN * packets)
        self.longest = int(max(min(max(precise, 2 ** (_LOOKS - 1) * max(trusted, _LEAST_PACKETS)), packets), necessary))
        self.shortest = int(min(max(trusted, _LEAST_PACKETS), self.longest))

    def savings(self) -> list[int]:
        """The shorter lengths that are worth wider margins, longest first."""
        return [packets for packets in self._lengths()[1:] if packets >= _CHEAP_PACKETS]

    def _lengths(self) -> list[int]:
        """From the longest to the shortest, by halves."""
        return [self.longest >> halvings for halvings in range((self.longest // self.shortest).bit_length())]

    def margins(self, packets: int) -> FloatArray:
        """The headroom that each known path needs, if a replay of this length is to confirm it."""
        errors = (self._needed_errors(_LOOKS) + _SPARE_ERRORS) * self.corrections.scatter / np.sqrt(packets)
        return np.asarray(np.minimum(_LEAST_MARGIN + errors, _WIDEST_MARGIN))

    def correcting(self, planned: int, rounds: int) -> int:
        """The length of a replay that only corrects the model, after so many rounds."""
        growing = min(self.longest * _FIRST_SHARE * _GROWTH**rounds, planned * _LAST_SHARE)
        return int(max(growing, self.shortest * _LAST_SHARE, 1000))

    def confirmation(self, planned: int) -> Confirmation | None:
        """A replay that would probably confirm the present routing, if one of about the planned length would."""
        for first in reversed(self._lengths()):
            last, looks = replay = self._starting_at(first)
            likely = self._chance(first, looks) >= _FIRST_CHANCE and self._chance(last, looks) >= _LAST_CHANCE
            if likely and first <= planned:
                return replay
        return None

    def last_confirmation(self) -> Confirmation:
        """The replay for a routing that can no longer be improved."""
        return self._starting_at(self._lengths()[:2][-1])

    def _starting_at(self, first: int) -> Confirmation:
        looks = min((self.longest // first).bit_length(), _LOOKS)
        return Confirmation(first << (looks - 1), looks)

    def _chance(self, packets: int, looks: int) -> float:
        from scipy.special import ndtr

        known, used = self.corrections, self.corrections.known.rate_mbps > 0
        error = known.scatter[used] / np.sqrt(packets)
        spare = known.headroom()[used] - self._needed_errors(looks) * error
        return float(ndtr(spare / np.sqrt(known.paths.variance[used] + error**2 + 1e-12)).prod())

    def _needed_errors(self, looks: int) -> float:
        """About how many standard errors a path's upper limit lies above its mean, skewness included."""
        return 1.15 * NormalDist().inv_cdf(1 - self.risk / looks)
