"""The covariance matrix adaptation evolution strategy, on DEAP's implementation."""

from collections import deque
from math import log
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

import optnet
from optnet import FloatArray

from .base import SearchNode
from .contract import StopReason
from .deap_bridge import Individual

if TYPE_CHECKING:
    from .state import Search

MOST_DIMENSIONS = 300
MARGIN = 0.02
"""Points this far outside the unit cube count as on its face, so that a bound itself can be the answer."""
WORST_AXIS_RATIO = 1e7
IDLE_GENERATIONS = 10


class CMAES(SearchNode):
    """An evolution strategy that learns the shape of the landscape. For real spaces; it rounds to reach the others."""

    population_size: Annotated[int, Field(ge=4, le=1_000_000)] | None = None
    """Candidates per generation; by default 4 + 3 ln(dimensions). Each restart doubles it."""
    step: Annotated[float, Field(gt=0, le=1)] = 0.25
    """The first standard deviation, as a share of each range."""
    restarts: NonNegativeInt = 3
    """How often to begin again from a random point after converging."""
    tolerance: PositiveFloat = 1e-9
    """The standard deviation, as a share of each range, at which a run has converged."""

    def explore(self, search: "Search") -> StopReason:
        space = search.space
        if space.size > MOST_DIMENSIONS:
            raise optnet.InputError(f"CMAES takes at most {MOST_DIMENSIONS} dimensions, not {space.size}; use OSGA")
        centre = np.full(space.size, 0.5)
        if len(search.starts):
            centre = space.to_unit(search.starts)[search.score(search.starts).argmin()]
        size = self.population_size or 4 + int(3 * log(space.size))
        for restart in range(self.restarts + 1):
            self._converge(search, centre, min(size << restart, max(size, search.longest_batch)))
            centre = search.rng.random(space.size)
        return "converged"

    def _converge(self, search: "Search", centre: FloatArray, size: int) -> None:
        from deap.cma import Strategy

        strategy = Strategy(centre, self.step, lambda_=size)
        dimensions = len(centre)
        # Hansen's rules for how long a run may go without progress, and in all.
        recent_best: deque[float] = deque(maxlen=10 + 30 * dimensions // size)
        for _ in range(100 + int(150 * (dimensions + 3) ** 2 / size**0.5)):
            # Drawn here, as `Strategy.generate` would draw from the global generator.
            points = strategy.centroid + strategy.sigma * search.rng.standard_normal((size, dimensions)) @ strategy.BD.T
            scores = search.score(search.space.from_unit(_folded(points)))
            with np.errstate(invalid="ignore"):
                strategy.update(_ranked(points, scores))
            recent_best.append(float(scores.min()))
            is_flat = len(recent_best) == recent_best.maxlen and _are_alike(min(recent_best), max(recent_best))
            is_sound = strategy.cond < WORST_AXIS_RATIO and self.tolerance < strategy.sigma * strategy.diagD[-1] < 1e3
            if is_flat or not is_sound or search.idle_batches >= IDLE_GENERATIONS:
                return


def _folded(points: FloatArray) -> FloatArray:
    """The points mirrored into the unit cube. Unlike a penalty, this needs no knowledge of the scores' scale."""
    side = 1 + 2 * MARGIN
    folded: FloatArray = (side - np.abs((points + MARGIN) % (2 * side) - side) - MARGIN).clip(0, 1)
    return folded


def _ranked(points: FloatArray, scores: FloatArray) -> list[Any]:
    population = [Individual(point) for point in points.tolist()]
    for member, score in zip(population, scores.tolist(), strict=True):
        member.fitness = -score
    return population


def _are_alike(lowest: float, highest: float) -> bool:
    return lowest == highest or highest - lowest <= 1e-14 * abs(lowest)
