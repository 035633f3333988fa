"""The offspring selection genetic algorithm of Affenzeller and Wagner, as HeuristicLab defines it."""

from collections.abc import Callable
from math import ceil
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from optnet import FloatArray, IntArray

from . import deap_bridge
from .contract import StopReason
from .deap_bridge import Plugged
from .genetic import Breed, GeneticSearch, Share
from .spaces import BoxSpace, Rows

if TYPE_CHECKING:
    from .state import Search

SELECTIONS = ["gender-specific", "proportional", "tournament", "random"]
SCHEDULE_POWERS = {"linear": 1.0, "quadratic": 2.0, "square-root": 0.5}
COLLAPSED_EXTENT = 1e-9
"""A population in a real space has converged when it spans less than this share of every range."""


class Population(NamedTuple):
    """Candidates and their scores."""

    rows: Rows
    scores: FloatArray

    def take(self, positions: IntArray) -> "Population":
        return Population(self.rows.take(positions, axis=0), self.scores[positions])

    def best(self, count: int) -> "Population":
        """The best members, in order."""
        return self.take(self.scores.argsort(kind="stable")[:count])


class OSGA(GeneticSearch):
    """A genetic algorithm that breeds until enough children beat their parents, and stops when too few do."""

    selection: Plugged = "gender-specific"
    """proportional, tournament, random, gender-specific (one proportional, one random parent), or one of DEAP's."""
    tournament_size: PositiveInt = 2
    """How many members compete in a tournament."""
    success_ratio: Share = 1.0
    """The share of each generation that must be successful children. Lucky losers fill the rest."""
    comparison_factor: Share = 1.0
    """A child succeeds if it beats `worse - factor * (worse - better)` of its parents' scores."""
    final_comparison_factor: Share | None = None
    """What the comparison factor moves to; by default it stays as it is."""
    comparison_schedule: Literal["linear", "quadratic", "square-root"] = "linear"
    """The curve along which the comparison factor moves."""
    comparison_generations: PositiveInt | None = None
    """How many generations the move takes; by default `max_generations`."""
    max_selection_pressure: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 100.0
    """The search stops when one generation needs this many children per member of the population."""
    elites: NonNegativeInt = 1
    """How many of the best members take the places of the worst children."""
    small_budget: NonNegativeInt = 1000
    """On a budget for fewer candidates, and with no `population_size`, the best of parents and children survive."""

    @field_validator("selection")
    @classmethod
    def _check_selection(cls, setting: Plugged) -> Plugged:
        if setting not in SELECTIONS:
            deap_bridge.resolve("selection", setting, SELECTIONS)
        return setting

    def explore(self, search: "Search") -> StopReason:
        breed = self.breeder(search)
        if not self.population_size and _affords_everything(search):
            search.score(search.starts)
            for rows in search.space.batches(search.longest_batch):
                search.score(rows)
            return "exhausted"
        rows, size = self.first_candidates(search)
        population = Population(rows, search.score(rows)).best(size)
        if not self.population_size and search.evaluations + search.affordable() < self.small_budget:
            return self._evolve_thriftily(search, breed, population)
        elites = np.arange(min(self.elites, size - 1))
        pressure = 1.0
        for generation in range(self.max_generations):
            children, pressure = self.offspring(search, breed, population, self.factor_at(generation), pressure)
            search.selection_pressure.add(generation + 1, pressure)
            if children is None:
                return "selection-pressure"
            population = _joined([population.take(elites), children.best(size - len(elites))]).best(size)
            if _has_collapsed(search, population.rows):
                return "converged"
        return "generations"

    def _evolve_thriftily(self, search: "Search", breed: Breed, population: Population) -> StopReason:
        """Offspring selection would spend a small budget on a generation or two, and hardly breed from its finds."""
        from .table import keys_of

        size = len(population.scores)
        # Such candidates are dear, so send only new ones, in a number that keeps two or four workers busy.
        count = 4 * ceil(size / 8)
        brood = min(ceil(self.max_selection_pressure * size), max(count, search.longest_batch))
        for _ in range(self.max_generations):
            parents = self.selector(population.scores, search.rng)(brood)
            rows = search.unseen(breed(population.rows, *parents))[:count]
            if not len(rows):
                return "converged"
            everyone = _joined([population, Population(rows, search.score(rows))])
            population = everyone.take(np.sort(np.unique(keys_of(everyone.rows), return_index=True)[1])).best(size)
            if _has_collapsed(search, population.rows):
                return "converged"
        return "generations"

    def factor_at(self, generation: int) -> float:
        """The comparison factor of a generation, counted from 0."""
        if self.final_comparison_factor is None:
            return self.comparison_factor
        elapsed = min(1.0, generation / max(1, (self.comparison_generations or self.max_generations) - 1))
        share: float = elapsed ** SCHEDULE_POWERS[self.comparison_schedule]
        return (1 - share) * self.comparison_factor + share * self.final_comparison_factor

    def offspring(
        self, search: "Search", breed: Breed, parents: Population, factor: float, last_pressure: float
    ) -> tuple[Population | None, float]:
        """The next generation, or None at the limit of pressure, and that pressure. Parents come best first."""
        size = len(parents.scores)
        quota, most_children = ceil(round(self.success_ratio * size, 9)), ceil(self.max_selection_pressure * size)
        select = self.selector(parents.scores, search.rng)
        winners: list[Population] = []
        losers: list[Population] = []
        made = won = lost = 0
        while won < quota or made < size:
            if made >= most_children:
                return None, made / size
            # Few large batches cost less than many small ones, so aim a little short of what the quota will need.
            children_per_winner = made / max(won, 1) if made else 0.8 * last_pressure * size / max(quota, 1)
            count = max(ceil((quota - won) * children_per_winner), size - made, ceil(size / 4))
            count = min(count, most_children - made, search.longest_batch)
            mothers, fathers = select(count)
            rows = breed(parents.rows, mothers, fathers)
            children = Population(rows, search.score(rows))
            succeeded = children.scores < thresholds(parents.scores[mothers], parents.scores[fathers], factor)
            winners.append(children.take(succeeded.nonzero()[0][: size - won]))
            won += len(winners[-1].scores)
            if lost < size - quota:
                losers.append(children.take((~succeeded).nonzero()[0][:size]))
                lost += len(losers[-1].scores)
            made += count
        # Parents are drawn at random, so the first losers are as lucky as any.
        return _joined(winners + losers).take(np.arange(size)), made / size

    def selector(self, scores: FloatArray, rng: Generator) -> Callable[[int], tuple[IntArray, IntArray]]:
        """A function that draws mothers and fathers from a population whose scores rise."""
        size = len(scores)
        if self.selection not in SELECTIONS:
            plugged = deap_bridge.resolve("selection", self.selection, SELECTIONS)

            def by_deap(count: int) -> tuple[IntArray, IntArray]:
                chosen = deap_bridge.selection(plugged, scores, 2 * count, rng)
                return chosen[:count], chosen[count:]

            return by_deap
        if self.selection == "tournament":
            # The chance that the best of a tournament is among the first so many members.
            wheel = 1 - np.linspace(1, 0, size + 1)[1:] ** self.tournament_size
        else:
            wheel = deap_bridge.proportional_shares(np.zeros(size) if self.selection == "random" else scores).cumsum()
            wheel /= wheel[-1]

        def by_wheel(count: int) -> tuple[IntArray, IntArray]:
            first, second = rng.random((2, count))
            mothers = wheel.searchsorted(first, side="right")
            if self.selection == "gender-specific":
                return mothers, (second * size).astype(np.int64)
            return mothers, wheel.searchsorted(second, side="right")

        return by_wheel


def thresholds(mothers: FloatArray, fathers: FloatArray, factor: float) -> FloatArray:
    """The scores that children must beat."""
    better, worse = np.minimum(mothers, fathers), np.maximum(mothers, fathers)
    if factor in (0, 1):
        return better if factor else worse
    # Measured from the better parent, so that rounding never lets a copy of two equal parents succeed.
    with np.errstate(invalid="ignore"):
        return np.where(better == worse, better, better + (1 - factor) * (worse - better))


def _affords_everything(search: "Search") -> bool:
    """Whether the space has no more candidates than a stagnation would take anyway."""
    budget = search.budget
    cost_is_known = not budget.seconds and (not budget.work or search.work_per_candidate > 0)
    return cost_is_known and search.candidate_count <= min(budget.stagnation or 0, search.affordable())


def _joined(parts: list[Population]) -> Population:
    return Population(np.concatenate([part.rows for part in parts]), np.concatenate([part.scores for part in parts]))


def _has_collapsed(search: "Search", rows: Rows) -> bool:
    space = search.space
    if not isinstance(space, BoxSpace) or space.whole.all():
        return False
    return bool((np.ptp(rows, axis=0) <= COLLAPSED_EXTENT * space.width).all())
