"""What replays have shown about a delay model's errors, and the routing request that allows for them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from optnet import FloatArray
from optnet_nodes.delay import CorrectedDelay, DelayModel
from optnet_nodes.queueing import Replay
from optnet_nodes.routing import Routing, RoutingRequest

_FIRST_DOUBT = 0.4
"""The standard deviation of a log error that no replay has measured yet."""
_DRIFT = 0.5
"""How far a link's log error moves when traffic as large as its spare capacity is exchanged."""
_NEW_PATH_CAUTION, _SETTLED_CAUTION = 0.85, 0.4
"""A path that was never replayed must promise this share of the queueing delay that its bound allows."""
_UNDERSTATEMENT = 1.3
"""How much larger a short replay's errors are than its batches show."""
_LEAST_NOISE = 1e-3
"""Of a replay in which next to no packet had to wait."""
_LEAST_STEP = 0.15
_REACH = 0.4
"""The share of a link's spare capacity that one round may fill: corrections say little about loads beyond."""

PathKey = tuple[int, tuple[int, ...]]


@dataclass
class _Belief:
    """Kalman filters, one for each logarithm of a simulated delay over the model's."""

    mean: FloatArray
    variance: FloatArray

    def update(self, where: NDArray[np.int64] | slice, seen: FloatArray, noise: FloatArray) -> None:
        usable, noise = np.isfinite(seen) & np.isfinite(noise), np.maximum(noise, _LEAST_NOISE)
        gain = np.where(usable, self.variance[where] / (self.variance[where] + noise**2), 0.0)
        self.mean[where] += gain * (np.where(usable, seen, 0.0) - self.mean[where])
        self.variance[where] *= 1 - gain


class Corrections:
    """A model's errors on every link and on every path that a routing has used so far.

    Factors on the links mend the model where upstream links have smoothed the traffic. Paths that share a link and
    a class still differ, since a large source queues behind its own bursts, so each gets its own bound as well.
    Delays here leave out propagation, which needs no correction.
    """

    def __init__(self, request: RoutingRequest, model: DelayModel) -> None:
        self.request, self.problem, self.model = request, request.problem, model
        shape = len(self.problem.links.source), len(self.problem.classes)
        self.links = _Belief(np.zeros(shape), np.full(shape, _FIRST_DOUBT**2))
        self.paths = _Belief(np.zeros(0), np.zeros(0))
        self.numbers: dict[PathKey, int] = {}
        self.known = _routing([], np.zeros(0))
        self.scatter = np.zeros(0)
        """Each known path's relative standard error in a replay of one packet: n packets divide it by root n."""
        self.modelled = np.zeros(shape)
        self.step, self.last_move = 1.0, np.zeros(shape)

    def observe(self, replay: Replay) -> None:
        """Learn from a replay, whose routing becomes the present one."""
        problem, routing = self.problem, replay.routing
        used = np.array([self.numbers.setdefault(key, len(self.numbers)) for key in _keys(routing)], np.int64)
        added = len(self.numbers) - len(self.scatter)
        rates, earlier = np.bincount(used, routing.rate_mbps, len(self.numbers)), self.known.rate_mbps
        self.known = known = _routing(list(self.numbers), rates.astype(float))
        self.model = self.model.adapted(problem, routing)
        loads = routing.loads(problem)
        self.modelled = CorrectedDelay(base=self.model, factors=np.ones(loads.shape)).on(problem)(loads)[0]
        on_paths = self._along(self.modelled)

        exchanged = known.replace(rate_mbps=np.abs(rates - np.pad(earlier, (0, added)))).loads(problem).sum(axis=1)
        drift = np.minimum(_DRIFT * exchanged / (problem.links.capacity_mbps - loads.sum(axis=1)), _FIRST_DOUBT)
        first_guess = np.log(self._along(self.modelled * np.exp(self.links.mean)) / on_paths)[len(earlier) :]
        self.paths = _Belief(
            np.append(self.paths.mean, first_guess), np.pad(self.paths.variance, (0, added), constant_values=1.0)
        )
        self.links.variance += drift[:, None] ** 2
        self.paths.variance += (self._along(self.modelled * drift[:, None]) / on_paths) ** 2

        queueing = replay.delay_ms - self._propagation()[used]
        with np.errstate(divide="ignore", invalid="ignore"):
            scatter = np.nan_to_num(replay.error_ms / queueing * np.sqrt(replay.packets))
            self.scatter = np.pad(self.scatter, (0, added))
            self.scatter[used] = np.where(used < len(earlier), (self.scatter[used] + scatter) / 2, scatter)
            noise = _UNDERSTATEMENT * self.scatter[used] / np.sqrt(replay.packets)
            self.paths.update(used, np.log(queueing / on_paths[used]), noise)
            link_noise = replay.link_error_ms / replay.link_delay_ms
            self.links.update(slice(None), np.log(replay.link_delay_ms / self.modelled), link_noise)

    def corrected(self) -> CorrectedDelay:
        """The model with the links' factors."""
        return CorrectedDelay(base=self.model, factors=np.exp(self.links.mean))

    def headroom(self) -> FloatArray:
        """For each known path, the logarithm of what its bound allows over what it is believed to take."""
        with np.errstate(divide="ignore"):
            return np.log(self._allowed() / self._along(self.modelled)) - self.paths.mean

    def next_request(self, margins: FloatArray, settled: bool) -> RoutingRequest:
        """A request to improve the present routing, keeping this much headroom on each known path.

        Once it is `settled`, a path that it does not use must promise far less delay than its bound allows.
        """
        margins = margins - settled * (self.known.rate_mbps == 0) * np.log(_SETTLED_CAUTION)
        caution = _SETTLED_CAUTION if settled else _NEW_PATH_CAUTION
        problem, known, model, bounds = self.problem, self.known, self.corrected(), self._bounds(margins)
        order = np.argsort(known.demand, kind="stable")
        keys = list(self.numbers)
        start = _routing([keys[path] for path in order], known.rate_mbps[order]).replace(max_delay_ms=bounds[order])
        # A demand's own bound now serves only the paths that are not known yet.
        least_propagation = np.full(len(problem.demands.source), np.inf)
        np.minimum.at(least_propagation, known.demand, self._propagation())
        limit = problem.demands.max_delay_ms
        cautious = caution * limit + (1 - caution) * np.minimum(least_propagation, limit)
        problem = problem.replace(demands=problem.demands.replace(max_delay_ms=cautious))
        return self.request.replace(problem=problem, model=model, start=start)

    def towards(self, proposed: Routing, margins: FloatArray) -> Routing:
        """The routing to replay next: the proposed one or, if it undoes the last move, one part of the way there.

        Corrections mend a model's values, not its slopes. Where those are too flat, full steps swing for ever.
        """
        problem, present = self.problem, dict(zip(self.numbers, self.known.rate_mbps.tolist(), strict=True))
        wanted = dict(zip(_keys(proposed), proposed.rate_mbps.tolist(), strict=True))
        keys = sorted({*wanted, *(key for key, rate in present.items() if rate)})
        before, after = (np.array([rates.get(key, 0.0) for key in keys]) for rates in (present, wanted))
        both = _routing(keys, after)
        move = both.replace(rate_mbps=after - before).loads(problem) / problem.links.capacity_mbps[:, None]
        likeness = np.vdot(move, self.last_move) / (np.linalg.norm(move) * np.linalg.norm(self.last_move) + 1e-30)
        self.step = float(np.clip(self.step * (0.5 if likeness < -0.3 else 1.3), _LEAST_STEP, 1))
        self.last_move = move
        spare = 1 - self.known.loads(problem).sum(axis=1) / problem.links.capacity_mbps
        step = min(self.step, _REACH / max((move.sum(axis=1) / spare).max(), _REACH))

        # A path's bound holds however little it carries, so one that is dropped for being slow goes at once.
        delays = self.corrected().on(problem)(proposed.loads(problem))[0] + problem.links.propagation_ms[:, None]
        bounds = dict(zip(self.numbers, self._bounds(margins).tolist(), strict=True))
        slow = both.along(problem, delays) > np.array([bounds.get(key, np.inf) for key in keys])
        hurried = both.demand[(after == 0) & (slow | (problem.demands.max_paths[both.demand] > 0))]
        rates = before + np.where(np.isin(both.demand, hurried), 1.0, step) * (after - before)
        demanded = problem.demands.rate_mbps[both.demand]
        rates[(rates < self.request.min_share * demanded) & (rates != after)] = 0
        with np.errstate(invalid="ignore"):
            rates *= demanded / np.bincount(both.demand, rates)[both.demand]
        blend = _routing([key for key, rate in zip(keys, rates, strict=True) if rate], rates[rates != 0])
        fits = (blend.loads(problem).sum(axis=1) < problem.links.capacity_mbps).all()
        return blend if fits else proposed.replace(max_delay_ms=None)

    def _bounds(self, margins: FloatArray) -> FloatArray:
        """For each known path, the delay under the corrected model at which it has this much headroom."""
        model = self.corrected()
        queueing = self._along(self.modelled * model.factors) * np.exp(self.headroom() - margins)
        # A bound that even the empty network breaks would make the router give up on all the others too.
        empty = self._along(model.on(self.problem)(np.zeros(model.factors.shape))[0])
        return self._propagation() + np.maximum(queueing, 1.005 * empty)

    def _along(self, delays: FloatArray) -> FloatArray:
        """Each known path's sum, kept above zero for a path without links."""
        return np.maximum(self.known.along(self.problem, delays), 1e-30)

    def _propagation(self) -> FloatArray:
        return self.known.along(self.problem, self.problem.links.propagation_ms[:, None])

    def _allowed(self) -> FloatArray:
        return np.maximum(self.known.bounds(self.problem) - self._propagation(), 1e-12)


def _keys(routing: Routing) -> list[PathKey]:
    links = routing.links.tolist()
    spans = pairwise(routing.start.tolist())
    return [(demand, tuple(links[a:b])) for demand, (a, b) in zip(routing.demand.tolist(), spans, strict=True)]


def _routing(keys: list[PathKey], rates: FloatArray) -> Routing:
    return Routing(
        demand=np.array([demand for demand, _ in keys]),
        rate_mbps=rates,
        start=np.cumsum([0, *(len(links) for _, links in keys)]),
        links=np.array([link for _, links in keys for link in links]),
    )
