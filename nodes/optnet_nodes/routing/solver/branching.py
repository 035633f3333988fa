"""Local branching: the search for a better choice of paths near a feasible routing.

A routing rests on a few decisions: paths held to their bounds, cheap paths shut out for being late, and the paths of
demands at their limits. Each decision in turn is reversed and its nearest neighbours are reopened. Branch and bound
then settles whatever that upsets: a path is either pinned, and must meet its bound, or banned.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import optnet
from optnet import FloatArray, IntArray

from .bounds import unit_stiffness
from .flows import Flows
from .limits import complete, hold, settle, thin_paths
from .merit import price_paths
from .state import ENFORCED, PINNED

_LEAST_GAIN = 3e-5
_MOST_DECISIONS = 2_000
_NODES = 200
_DEPTH = 100
_STEPS_PER_NODE = 6
_SOFT_LATENESS = 1e-3
"""Less than this is left to the multipliers."""
_HOPELESS_LATENESS = 0.2
_LATENESS_RELIEVED = 0.05
"""A guess at how much later a path gets without its bound, to rank decisions."""


class _Scope(NamedTuple):
    """How far a search looks."""

    neighbours: int
    """The decisions that are reopened with a reversal."""
    least_closeness: float
    markup: float
    """Paths up to this multiple of a demand's cheapest are candidates."""
    copies: int


_NEAR, _FAR = _Scope(7, 0.0, 1.4, 12), _Scope(100, -1.0, 2.0, 30)


class Brancher:
    """A search within a budget of steps. `keep` hears of every better routing, which the flows then hold."""

    def __init__(self, flows: Flows, min_share: float, stiffness: float, steps: int, keep: Callable[[], None]) -> None:
        self.flows, self.min_share, self.stiffness, self.keep = flows, min_share, stiffness, keep
        self._end = flows.iterations + steps
        self._target, self._nodes = 0.0, 0

    def improve(self, thorough: bool) -> None:
        """Improve a feasible routing until no reversal gains or the steps are spent.

        A `thorough` search then reopens distant decisions too, which takes about three times as long.
        """
        flows, scope = self.flows, _NEAR
        while flows.iterations < self._end:
            self._add_runners_up(scope)
            best, self._target = flows.snapshot(), flows.value() - _LEAST_GAIN * flows.scale()
            if self._reverse_one(scope):
                complete(flows, self.min_share, _LEAST_GAIN / 10)
                self.keep()
                scope = _NEAR
                continue
            flows.restore(best)
            if scope is _FAR or not thorough:
                return
            scope = _FAR

    def find(self, target: float) -> bool:
        """Seek any feasible routing whose merit is below `target`, with every decision open."""
        self._add_runners_up(_NEAR)
        self._target, self._nodes = target, self._end
        self.flows.remeasure(bounds=PINNED, stiffness=self.stiffness)
        return self._explore(_DEPTH)

    def _add_runners_up(self, scope: _Scope) -> None:
        self.flows.generate(3 * unit_stiffness(self.flows), scope.markup, scope.copies)

    def _reverse_one(self, scope: _Scope) -> bool:
        flows = self.flows
        decisions, kept, shut = self._decisions()
        closeness = self._closeness(decisions)
        flows.remeasure(bounds=PINNED, stiffness=self.stiffness)
        root = flows.snapshot()
        for place, decision in enumerate(decisions.tolist()):
            if flows.iterations >= self._end:
                break
            # The earlier decisions stay, since their reversals have been searched.
            later = closeness[place, place + 1 :]
            count = min(scope.neighbours, np.count_nonzero(later > scope.least_closeness))
            reopened = decisions[place + 1 :][np.argsort(-later, kind="stable")[:count]]
            flows.restore(root)
            paths = flows.pool.paths
            paths["pinned"], paths["banned"] = kept, shut
            paths["pinned"][reopened] = paths["banned"][reopened] = paths["pinned"][decision] = False
            paths["floor"] *= paths["pinned"]
            self._nodes = _NODES
            if self._branch(decision, not kept[decision], _DEPTH):
                return True
            optnet.progress("choosing paths", flows.iterations)
        return False

    def _decisions(self) -> tuple[IntArray, NDArray[np.bool_], NDArray[np.bool_]]:
        """The decisions worth reversing, most promising first, and which paths the routing pins and bans."""
        flows, pool = self.flows, self.flows.pool
        price_paths(pool, flows.loads.cost)
        paths, first = pool.paths, pool.first[:-1]
        owner, price, used = paths["demand"], paths["price"], paths["rate"] > 0
        level = np.minimum.reduceat(np.where(used, price, np.inf), first)[owner]
        saving = (level - price) * pool.demands["rate"][owner]
        at_limit = (flows.paths.used() >= flows.paths.limits)[owner]
        confined = used & (at_limit | (paths["floor"] > 0))
        shut = ~used & ~at_limit & (saving > 1e-4 * self._target)
        promise = _LATENESS_RELIEVED * paths["multiplier"] * used
        promise += confined * (price - np.minimum.reduceat(price, first)[owner]) * paths["rate"]
        promise += shut * saving * (paths["lateness"] < _HOPELESS_LATENESS)
        count = min(np.count_nonzero(promise > 0), self._end - flows.iterations, _MOST_DECISIONS)
        kept = confined | (used & (paths["multiplier"] > 0))
        paths["pinned"] = kept
        return np.argsort(-promise, kind="stable")[:count], kept, shut

    def _closeness(self, decisions: IntArray) -> FloatArray:
        """How much each two paths have in common: links, the more the busier, and their demand."""
        pool, slope = self.flows.pool, self.flows.loads.slope
        crossing = self.flows.paths.incidence(decisions) * (np.sqrt(np.abs(slope).max(axis=(1, 2))) + 1e-100)
        crossing /= np.linalg.norm(crossing, axis=1, keepdims=True)
        owner = pool.paths["demand"][decisions]
        return np.asarray(crossing @ crossing.T + 0.3 * (owner == owner[:, None]))

    def _branch(self, path: int, use: bool, depth: int) -> bool:
        """Pin or ban a path, and search below. True once the flows hold a routing that beats the target."""
        flows, paths = self.flows, self.flows.pool.paths
        self._nodes -= 1
        paths["pinned"][path], paths["banned"][path] = use, not use
        if flows.paths.limited:
            full = np.bincount(paths["demand"], paths["pinned"]) >= flows.paths.limits
            paths["banned"] |= full[paths["demand"]] & ~paths["pinned"]
        demand = paths["demand"][path]
        if paths["banned"][flows.pool.first[demand] : flows.pool.first[demand + 1]].all():
            return False
        flows.remeasure(update=True)
        return self._explore(depth)

    def _explore(self, depth: int) -> bool:
        flows = self.flows
        if min(self._nodes, depth, self._end - flows.iterations) <= 0 or not self._may_beat_target():
            return False
        offender, use = self._offender()
        if offender is None:
            return self._accept()
        here = flows.snapshot()
        if self._branch(offender, use, depth - 1):
            return True
        flows.restore(here)
        return self._branch(offender, not use, depth - 1)

    def _may_beat_target(self) -> bool:
        """Step until the merit is below the target, or twice the promised gain would not bring it there."""
        flows = self.flows
        flows.step()
        while self.min_share > _SOFT_LATENESS and len(thin := thin_paths(flows, self.min_share, pinned=True)):
            if not hold(flows, thin, self.min_share):
                return False
            flows.step()
        for _ in range(_STEPS_PER_NODE):
            needed = (flows.value() + flows.reading.penalty - self._target) / 2
            if needed <= 0:
                return True
            if flows.step(needed) < needed:
                break
        return False

    def _offender(self) -> tuple[int | None, bool]:
        """The undecided path that most needs a decision, and whether to try using it first."""
        flows, paths = self.flows, self.flows.pool.paths
        lateness, rates = paths["lateness"], paths["rate"] * ~paths["pinned"]
        harm = lateness * rates * (lateness > _SOFT_LATENESS)
        worst = int(harm.argmax())
        if harm[worst] > 0:
            share = rates[worst] / flows.pool.demands["rate"][paths["demand"][worst]]
            return worst, bool(lateness[worst] < _HOPELESS_LATENESS * share)
        if flows.paths.limited and (over := flows.paths.used() > flows.paths.limits).any():
            return int((rates * over[paths["demand"]]).argmax()), True
        if self.min_share > _SOFT_LATENESS:
            shares = flows.paths.shares()
            worst = int((rates * (shares < self.min_share)).argmax())
            if rates[worst] > 0 and shares[worst] < self.min_share:
                return worst, bool(shares[worst] > self.min_share / 2)
        return None, False

    def _accept(self) -> bool:
        flows, paths = self.flows, self.flows.pool.paths
        paths["pinned"] = paths["banned"] = False
        flows.remeasure(update=True, bounds=ENFORCED)
        if not settle(flows, self.min_share, self._target) or flows.value() >= self._target:
            return False
        self.keep()
        return True
