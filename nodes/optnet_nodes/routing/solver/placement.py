"""The last resort under limits on paths: backtracking, which puts each used path's traffic whole on some path.

Load only adds delay, so the pieces placed so far rule out options for the others. The piece with the fewest options,
relative to how often it has run out of them, is placed next (dom/wdeg, of Boussemart et al., 2004).
"""

import numpy as np
from numpy.typing import NDArray

from optnet import FloatArray, IntArray

from .flows import Flows
from .paths import punctual_query

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 5, 60
_MOST_PIECES = 200
_MOST_CELLS = 2_000_000
_FIRST_RESTART = 40
_RESTART_GROWTH = 1.2
_LOOSEST_BOUND, _OVERLOADED = 1e50, 1e100


def place_whole(flows: Flows, steps: int) -> bool:
    """Seek paths for the present pieces of traffic on which none is late. If found, the flows hold them."""
    pieces = np.count_nonzero(flows.pool.paths["rate"])
    candidates = min(_MOST_CANDIDATES, int(_MOST_CELLS / pieces / flows.loads.load.size))
    if pieces > _MOST_PIECES or candidates < _FEWEST_CANDIDATES:
        return False
    flows.add_paths(punctual_query(flows.empty_delay, flows.empty_delay)._replace(markup=10.0, copies=candidates))
    search, end, allowance = _Search(flows), flows.iterations + steps, float(_FIRST_RESTART)
    while flows.iterations < end:
        search.end = min(end, flows.iterations + round(allowance))
        if (chosen := search.extend([], np.arange(len(search.piece)))) is not None:
            flows.pool.paths["rate"] = np.bincount(search.path[chosen], search.rate[chosen], len(flows.pool.paths))
            flows.reload()
            return True
        if flows.iterations < search.end:  # every combination has failed
            break
        allowance *= _RESTART_GROWTH
    return False


class _Search:
    """An option is a piece of traffic on one of its demand's paths. The arrays have an entry per option."""

    def __init__(self, flows: Flows) -> None:
        paths, classes = flows.pool.paths, flows.loads.load.shape[1]
        used = np.flatnonzero(paths["rate"] > 0)
        self.flows, self.end = flows, 0
        self.piece, self.path = np.nonzero(paths["demand"][used, None] == paths["demand"])
        self.rate, self.bound = paths["rate"][used][self.piece], np.minimum(paths["bound"][self.path], _LOOSEST_BOUND)
        self.own_class = flows.pool.demands["service"][paths["demand"][self.path], None] == np.arange(classes)
        self.links = flows.paths.incidence(self.path)[:, :, None]
        self.cells = (self.links * self.own_class[:, None]).reshape(len(self.path), -1)
        self.failures = paths["rate"][used] / paths["rate"][used].mean()

    def extend(self, chosen: list[int], options: IntArray) -> list[int] | None:
        """`chosen` with one of `options` for each other piece."""
        if not len(options):
            return chosen
        self.flows.count()
        waiting = np.unique(self.piece[options])
        fits, harm = self._judge(chosen, options)
        options, harm = options[fits], harm[fits]
        left = np.bincount(self.piece[options], minlength=len(self.failures))[waiting]
        if not left.all():
            self.failures[waiting[left == 0]] += 1
            return None
        its_own = self.piece[options] == waiting[np.argmin((left - 0.99) / self.failures[waiting])]
        for option in options[its_own][np.argsort(harm[its_own], kind="stable")].tolist():
            if self.flows.iterations >= self.end:
                break
            if (found := self.extend([*chosen, option], options[~its_own])) is not None:
                return found
        return None

    def _judge(self, chosen: list[int], options: IntArray) -> tuple[NDArray[np.bool_], FloatArray]:
        """Whether each option leaves itself and the chosen ones punctual, and how much it delays them."""
        load = (self.rate[chosen] @ self.cells[chosen]).reshape(self.flows.loads.load.shape)
        _, first, rank = np.unique(self.piece[options], return_index=True, return_inverse=True)
        delay = self._delays(load)
        loaded = np.array([self._delays(load + self.rate[at] * self.own_class[at]) for at in options[first]])
        added = ((loaded - delay)[rank] * self.links[options]).reshape(len(options), -1)
        own = (self.cells[options] * (delay.ravel() + added)).sum(axis=1) / self.bound[options]
        slack = np.maximum(self.bound[chosen] - self.cells[chosen] @ delay.ravel(), 1e-15)
        others = added @ self.cells[chosen].T / slack
        return (own <= 1) & (others <= 1).all(axis=1), own + others.sum(axis=1)

    def _delays(self, load: FloatArray) -> FloatArray:
        full = (load.sum(axis=1) >= self.flows.problem.links.capacity_mbps)[:, None]
        return np.where(full, _OVERLOADED, self.flows.delays_under(load * ~full))
