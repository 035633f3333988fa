"""What a search remembers for its result, in bounded memory: the best candidates, the front, curves and failures."""

from collections import Counter
from collections.abc import Callable
from math import inf

import numpy as np

from optnet import FloatArray, IntArray

from .contract import Scored
from .pareto import spread_out, undominated
from .spaces import Rows

CURVE_POINTS = 512
FRONT_POINTS = 1000
DISTINCT_CAUSES = 10
Fetch = Callable[[IntArray], Rows]
"""Gives the candidates at these positions of a batch."""


class Leaders:
    """The best distinct candidates so far. Of equals, the earliest leads."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._entries: list[tuple[float, bytes]] = []
        self._bar = inf

    def offer(self, scores: FloatArray, fetch: Fetch) -> None:
        """Consider a batch in which no candidate failed."""
        better = (scores < self._bar if len(self._entries) == self._count else scores <= inf).nonzero()[0]
        if not len(better):
            return
        better = better[scores[better].argsort(kind="stable")[: self._count]]
        known = {row for _, row in self._entries}
        offered = zip(scores[better].tolist(), map(np.ndarray.tobytes, fetch(better)), strict=True)
        self._entries += [entry for entry in offered if entry[1] not in known]
        self._entries.sort(key=lambda entry: entry[0])
        del self._entries[self._count :]
        self._bar = self._entries[-1][0]

    def scored(self, like: Rows) -> Scored:
        """The leaders, in the type and length of the candidate `like`."""
        values = np.frombuffer(b"".join(row for _, row in self._entries), like.dtype).reshape(-1, len(like))
        return Scored(values=values, scores=np.array([score for score, _ in self._entries]))


class Front:
    """The candidates that no other has beaten in every objective, thinned when they grow too many."""

    def __init__(self, like: Rows, objectives: int) -> None:
        self._values = like[None][:0]
        self._scores = np.empty(0)
        self._objectives = np.empty((0, objectives))

    def offer(self, scores: FloatArray, objectives: FloatArray, fetch: Fetch) -> bool:
        """Consider a batch in which no candidate failed, and say whether it changed the front."""
        settled = len(self._scores)
        together = np.concatenate((self._objectives, objectives))
        kept = undominated(together, settled)
        if kept[-1] < settled:
            return False
        if len(kept) > FRONT_POINTS:
            kept = kept[spread_out(together[kept], FRONT_POINTS // 2)]
        split = kept.searchsorted(settled)
        old, new = kept[:split], kept[split:] - settled
        self._values = np.concatenate((self._values[old], fetch(new)))
        self._scores = np.concatenate((self._scores[old], scores[new]))
        self._objectives = together[kept]
        return True

    def scored(self) -> Scored:
        order = np.lexsort(self._objectives.T[::-1])
        return Scored(values=self._values[order], scores=self._scores[order], objectives=self._objectives[order])


class Curve:
    """Points of a chart. When they grow too many, every second one goes; the first and the last always stay."""

    def __init__(self) -> None:
        self._points: list[tuple[int, float]] = []
        self._last: list[tuple[int, float]] = []
        self._added = 0
        self._stride = 1

    def add(self, x: int, y: float) -> None:
        self._last = [(x, y)]
        if self._added % self._stride == 0:
            self._points.append(self._last.pop())
            if len(self._points) > CURVE_POINTS:
                self._points = self._points[::2]
                self._stride *= 2
        self._added += 1

    def arrays(self) -> tuple[IntArray, FloatArray]:
        points = self._points + self._last
        return np.array([x for x, _ in points], np.int64), np.array([y for _, y in points], np.float64)


class Causes(Counter[str]):
    """Failures by cause. Messages that quote their candidate all differ, so only the first few are kept apart."""

    def note(self, cause: str) -> None:
        self[cause if cause in self or len(self) < DISTINCT_CAUSES else "other causes"] += 1
