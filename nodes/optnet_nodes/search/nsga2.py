"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002), with DEAP's crowding distance."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveInt

from optnet import FloatArray, IntArray

from .contract import StopReason
from .deap_bridge import individuals
from .genetic import GeneticSearch, Share

if TYPE_CHECKING:
    from .state import Search

IDLE_GENERATIONS = 20


class NSGA2(GeneticSearch):
    """A genetic algorithm that spreads its population along the Pareto front of `Scores.objectives`."""

    mutation_probability: Share = 0.5
    """The share of children that are mutated."""
    max_generations: PositiveInt = 200
    """The most generations to breed."""

    def explore(self, search: "Search") -> StopReason:
        search.front_is_progress = True
        breed = self.breeder(search)
        rows, size = self.first_candidates(search)
        for _ in range(self.max_generations):
            rows = rows[survivors(search.objectives(rows), size)]
            # The survivors come best first, so the lower position wins a tournament.
            mothers, fathers = search.rng.integers(size, size=(2, 2, size)).min(axis=0)
            children = breed(rows, mothers, fathers)
            search.score(children)
            if search.idle_batches >= 2 * IDLE_GENERATIONS:
                return "converged"
            rows = np.concatenate((rows, children))
        return "generations"


def survivors(objectives: FloatArray, count: int) -> IntArray:
    """The best `count` rows, front by front and within a front the least crowded first.

    A row that equals an earlier one falls to a later front, so that copies do not take over.
    """
    from .pareto import undominated

    left = np.ones(len(objectives), np.bool_)
    chosen: list[int] = []
    while len(chosen) < count:
        front = left.nonzero()[0][undominated(objectives[left], 0)]
        left[front] = False
        chosen += (front[_by_crowding(objectives[front])] if len(front) > 2 else front).tolist()
    return np.array(chosen[:count])


def _by_crowding(front: FloatArray) -> IntArray:
    from deap.tools.emo import assignCrowdingDist

    members = individuals(front.clip(-1e300, 1e300))
    assignCrowdingDist(members)
    return np.argsort([-member.fitness.crowding_dist for member in members], kind="stable")
