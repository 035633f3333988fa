"""A routing in the making, and the steps that lower its merit."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optnet import FloatArray, InputError

from ...delay.contract import DelayModel
from ...topologies.problem import RoutingProblem
from ..audit import BOUND_TOLERANCE
from .detours import DETOUR, WATCH, Model
from .merit import add_loads, measure, move, price_paths
from .newton import MEMBER, Block, plan
from .paths import Paths, punctual_query
from .pricing import ONLY_CHEAPER, Query
from .state import LINK, Loads, Merit, Pool

_FIRST_MARGIN = 0.1
_LEAST_MARGIN = 1e-11
_MOST_LINKS_SOLVED_JOINTLY = 600
_BLOCK_SIZE = 256
_BLOCK_WATCHES = 2048
_BACKTRACKS = 30


class HaltedError(Exception):
    """The user or a limit has ended the solve."""


class Reading(NamedTuple):
    """The state of the flows, in a few numbers."""

    objective: float
    """The merit's terms in the utilizations."""
    penalty: float
    slope: float
    """Of the merit, along the last step."""
    turnover: float
    """Loads times marginal costs: the scale of the merit."""
    lateness: float
    """Of the latest path in use."""
    residual: float
    """How far bounds and multipliers are from agreeing, as a lateness."""
    idle_pressure: float
    """From the bounds of paths that have just emptied."""
    past_knee: float
    """The number of links where the merit is a continuation."""


class Snapshot(NamedTuple):
    """Flows to return to."""

    pool: Pool
    filled: int
    merit: Merit
    margin: FloatArray


class Flows:
    """Paths, their rates and the loads that they make. `reading` and the costs always describe the current rates."""

    reading: Reading

    def __init__(self, problem: RoutingProblem, model: DelayModel, merit: Merit, halted: Callable[[int], bool]) -> None:
        self.problem, self.model, self.merit = problem, model, merit
        self.paths = Paths(problem, model.by_class)
        self.iterations = 0
        self._halted = halted
        self.link_delays = model.on(problem)
        links = np.zeros(len(problem.links.source), LINK)
        links["capacity"], links["propagation"] = problem.links.capacity_mbps, problem.links.propagation_ms
        links["margin"] = _FIRST_MARGIN
        shape = len(links), len(problem.classes) if model.by_class else 1
        self.loads = Loads(
            links,
            **{
                name: np.zeros((*shape, shape[1]) if name in ("slope", "curvature") else shape)
                for name in Loads._fields[1:]
            },
        )
        self._room = (-1, -1, -1)
        self.reload()
        self.empty_delay = self.loads.delay.copy()
        self.confined = False
        """Whether the relaxation leaves out the paths that are late even in the empty network."""

    @property
    def pool(self) -> Pool:
        return self.paths.pool

    @property
    def utilization(self) -> FloatArray:
        return np.asarray(self.loads.load.sum(axis=1) / self.problem.links.capacity_mbps)

    def value(self) -> float:
        """The merit without its penalty."""
        if not self.merit.equilibrium:
            return self.reading.objective
        loads = self.loads
        beyond = np.vdot(loads.load - loads.stable, loads.queueing)
        return float(
            self.model.integral(self.problem, loads.stable)
            + beyond
            + loads.links["propagation"] @ loads.load.sum(axis=1)
        )

    def scale(self) -> float:
        """The change in the merit that doubles the objective, to first order. A moved pole stands for the peak."""
        return self.value() if self.merit.pole == 1 else self.reading.turnover

    def delays_under(self, loads: FloatArray) -> FloatArray:
        """The links' delays, with propagation, under other loads."""
        return np.ascontiguousarray(self.link_delays(loads)[0] + self.problem.links.propagation_ms[:, None])

    def reload(self) -> None:
        """Add up the loads afresh, after a change to the paths."""
        self.loads.origin.fill(0.0)
        self.loads.change.fill(0.0)
        add_loads(self.pool, self.loads.origin)
        self._go(1.0, release=True)

    def remeasure(self, update: bool = False, **changes: float) -> None:
        """Free unused paths of their bounds, after changes to the merit or an `update` of the multipliers."""
        if changes:
            self.merit = self.merit._replace(**changes)  # type: ignore[arg-type]
        self.reading = Reading(*measure(self.pool, self.loads, self.merit, True, update))

    def add_paths(self, query: Query) -> tuple[FloatArray, bool]:
        """Return each demand's least price, and whether any path is new."""
        prices, grown = self.paths.generate(query)
        if grown:
            self.reload()
        return prices, grown

    def generate(self, stiffness: float, markup: float = ONLY_CHEAPER, copies: int = 1) -> bool:
        """Add cheaper paths, with a toll on lateness. Return whether any is new."""
        return self.add_paths(Query(self.loads.cost, self.loads.delay, stiffness, markup, copies))[1]

    def generate_relaxed(self) -> float:
        """Add the relaxation's cheapest paths, and return what all demands would cost on them."""
        prices, _ = self.add_paths(punctual_query(self.loads.cost, self.empty_delay if self.confined else None))
        return float(prices @ self.pool.demands["rate"])

    def confine(self) -> bool:
        """If a used path is late even in the empty network, do without all such paths from now on."""
        paths, bound = self.pool.paths, self.pool.demands["bound"]
        price_paths(self.pool, self.empty_delay)
        bound = np.where(self.paths.loosest_bounds() > bound, np.inf, bound)
        hopeless = paths["price"] > bound[paths["demand"]] * (1 + 3 * BOUND_TOLERANCE)
        if not paths["rate"][hopeless].any():
            return False
        self.confined = True
        self.paths.drop(hopeless)
        self.generate_relaxed()
        self.reload()
        return True

    def step(self, needed: float = 0.0) -> float:
        """Take one step among the known paths, and return the gain that its model promised.

        If that is less than `needed`, the step is not taken, and the flows must be restored.
        """
        self.count()
        gain, slope = self._plan()
        if gain < needed:
            return gain
        length = 1.0
        for _ in range(_BACKTRACKS):
            self._go(length)
            # Slopes keep their digits where differences of the merit do not, and an equilibrium has no other measure.
            if self.reading.slope <= -0.7 * slope + 1e-15 * self.reading.turnover:
                break
            length *= max(0.25, slope / (slope - self.reading.slope)) if slope < 0 else 0.0
        return gain

    def deviate(self) -> float:
        """The step of Fratta, Gerla and Kleinrock: move one share of all traffic to the cheapest paths."""
        self.count()
        if self.merit.stiffness:  # the relaxation has just added its own
            self.generate(self.merit.stiffness)
        paths, loads = self.pool.paths, self.loads
        price_paths(self.pool, loads.cost)
        rates = paths["rate"].copy()
        paths["rate"] = 0.0
        paths["rate"][self.paths.least_by_demand(paths["price"])] = self.pool.demands["rate"]
        loads.origin.fill(0.0)
        add_loads(self.pool, loads.origin)
        loads.change[...], loads.origin[...], paths["origin"] = loads.origin - loads.load, loads.load, rates
        gain = float(paths["price"] @ (rates - paths["goal"]))
        short, long, length = 0.0, 1.0, 1.0
        for _ in range(_BACKTRACKS):
            self._go(length)
            if abs(self.reading.slope) <= 0.05 * gain or (length == 1 and self.reading.slope < 0):
                break
            short, long = (length, long) if self.reading.slope < 0 else (short, length)
            length = (short + long) / 2 if short else long / 4
        return gain * length / 2

    def count(self) -> None:
        """Count a step, unless the solve must end."""
        if self._halted(self.iterations):
            raise HaltedError
        self.iterations += 1

    def sharpen(self) -> bool:
        """Move the knees that loads have passed nearer to their poles. False if none can move."""
        margin, utilization = self.loads.links["margin"], self.utilization
        pole = self.merit.pole if self.merit.barrier else 1.0
        passed = (utilization > pole * (1 - margin)) & (margin > _LEAST_MARGIN)
        spare = 1 - utilization[passed] / pole
        margin[passed] = np.where(spare > 0, np.maximum(spare / 3, margin[passed] / 1000), margin[passed] / 4)
        self.reload()
        return bool(passed.any())

    def snapshot(self) -> Snapshot:
        return Snapshot(_copy(self.pool), self.paths.filled, self.merit, self.loads.links["margin"].copy())

    def restore(self, snapshot: Snapshot) -> None:
        self.paths.pool, self.paths.filled, self.merit = _copy(snapshot.pool), snapshot.filled, snapshot.merit
        self.loads.links["margin"] = snapshot.margin
        self.reload()

    def _go(self, length: float, release: bool = False) -> None:
        pool, loads = self.pool, self.loads
        move(pool, loads, self.merit, length)
        loads.queueing[...], loads.slope[...] = self.link_delays(loads.stable)
        self.reading = Reading(*measure(pool, loads, self.merit, release, False))
        if not math.isfinite(self.reading.turnover + self.reading.penalty):
            raise InputError(f"the delay model {self.model.name} gave a delay or a slope that is not finite")

    def _plan(self) -> tuple[float, float]:
        paths, hops, longest = len(self.pool.paths), self.paths.filled, self.paths.longest
        if paths > self._room[0] or hops > self._room[1] or longest > self._room[2]:
            self._make_room(2 * paths, 2 * hops, 2 * longest)
        return plan(self.pool, self.loads, self.merit, self._model, self._block)

    def _make_room(self, paths: int, hops: int, longest: int) -> None:
        """Allocate for the worst case. Memory that is never touched costs nothing."""
        self._room = (paths, hops, longest)
        links = len(self.loads.links)
        size = min(paths, 2 * links + 64 if links <= _MOST_LINKS_SOLVED_JOINTLY else _BLOCK_SIZE)
        self._model = Model(
            detours=np.empty(paths, DETOUR),
            links=np.empty(hops + (paths - len(self.pool.demands)) * longest, np.uint32),
            watches=np.empty(paths, WATCH),
            first=np.empty(links + 1, np.uint32),
            crossing=np.empty(hops, np.uint32),
        )
        self._block = Block(
            members=np.empty(size, MEMBER),
            factor=np.empty((size, size + 8)),
            effects=np.empty(size * min(paths, _BLOCK_WATCHES)),
            gradient=np.empty(size),
            direction=np.empty(size),
            scratch=np.empty(size),
            response=np.zeros_like(self.loads.cost),
            effect=np.empty(paths),
            marks=np.zeros(links, np.uint32),
            slack=np.empty(paths),
        )


def _copy(pool: Pool) -> Pool:
    """Hops are shared, since they are only ever appended to. NumPy copies bytes much faster than fields."""
    demands, paths = (part.view(np.uint8).copy().view(part.dtype) for part in (pool.demands, pool.paths))
    return Pool(demands, pool.first, paths, pool.hops)
