"""What the genetic algorithms share: their variation settings, the first population and breeding."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, PositiveInt, ValidationInfo, field_validator

import optnet
from optnet import IntArray

from . import deap_bridge
from .base import SearchNode
from .deap_bridge import Plugged
from .spaces import BinarySpace, BoxSpace, PermutationSpace, Rows, Space

if TYPE_CHECKING:
    from .state import Search

Share = Annotated[float, Field(ge=0, le=1)]
Breed = Callable[[Rows, IntArray, IntArray], Rows]
"""Makes children from a population and the positions of their mothers and fathers."""
USUAL_POPULATION = 100
SMALLEST_POPULATION = 6
OPERATORS: dict[str, dict[type[Space], tuple[str, ...]]] = {
    "crossover": {
        BinarySpace: ("uniform", "one-point", "two-point"),
        BoxSpace: ("blend", "uniform", "one-point", "two-point"),
        PermutationSpace: ("order",),
    },
    "mutation": {
        BinarySpace: ("add-drop-swap", "flip"),
        BoxSpace: ("gaussian",),
        PermutationSpace: ("inversion", "insertion", "exchange"),
    },
}
"""The functions of `operators` that suit each space, the default first."""


class GeneticSearch(SearchNode):
    """The base of the genetic algorithms."""

    population_size: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """How many candidates live at once; by default 100, or fewer where the budget is small."""
    crossover: Plugged | None = None
    """uniform, one-point, two-point, blend, order, or DEAP's, such as cxTwoPoint; by default to suit the space."""
    mutation: Plugged | None = None
    """add-drop-swap, flip, gaussian, inversion, insertion, exchange, or DEAP's: {name: mutFlipBit, indpb: 0.05}."""
    mutation_probability: Share = 0.25
    """The share of children that are mutated."""
    max_generations: PositiveInt = 1000
    """The most generations to breed."""

    @field_validator("crossover", "mutation")
    @classmethod
    def _check_operator(cls, setting: Plugged | None, info: ValidationInfo) -> Plugged | None:
        role = str(info.field_name)
        if setting is not None and setting not in _built_in(role):
            deap_bridge.resolve(role, setting, _built_in(role))
        return setting

    def first_candidates(self, search: "Search") -> tuple[Rows, int]:
        """The starts and enough random candidates to fill a population, and that population's size."""
        if self.population_size:
            return _filled(search.starts, self.population_size, search), self.population_size
        rows = search.starts
        if search.budget.work and not search.work_per_candidate:
            # A few are evaluated first, to learn how many more the budget will pay for.
            rows = _filled(rows, SMALLEST_POPULATION // 2, search)
            search.score(rows)
        size = int(np.clip(1.5 * np.sqrt(search.affordable()), SMALLEST_POPULATION, USUAL_POPULATION))
        if len(search.starts) and len(rows) < size < USUAL_POPULATION // 2:
            # So small a budget will not breed random candidates up to the starts' level, so most begin near those.
            near = search.starts[np.arange(3 * (size - len(rows)) // 4 + 1) % len(search.starts)]
            mutated = _operator("mutation", self.mutation, search.space)(near, search.space, search.rng)
            rows = np.concatenate((rows, search.space.repair(mutated, search.rng)))
        return _filled(rows, size, search), size

    def breeder(self, search: "Search") -> Breed:
        """Crossover, mutation and repair for this search's space."""
        space, rng = search.space, search.rng
        cross, mutate = _operator("crossover", self.crossover, space), _operator("mutation", self.mutation, space)

        def breed(population: Rows, mothers: IntArray, fathers: IntArray) -> Rows:
            children = cross(population.take(mothers, axis=0), population.take(fathers, axis=0), space, rng)
            if len(mutants := (rng.random(len(children)) < self.mutation_probability).nonzero()[0]):
                children[mutants] = mutate(children.take(mutants, axis=0), space, rng)
            return space.repair(children, rng)

        return breed


def _filled(rows: Rows, size: int, search: "Search") -> Rows:
    return np.concatenate((rows, search.space.sample(max(0, size - len(rows)), search.rng)))


def _built_in(role: str) -> list[str]:
    return list(dict.fromkeys(name for names in OPERATORS[role].values() for name in names))


def _operator(role: str, setting: Plugged | None, space: Space) -> Callable[..., Rows]:
    from . import operators

    suitable = next(names for kind, names in OPERATORS[role].items() if isinstance(space, kind))
    setting = suitable[0] if setting is None else setting
    if setting not in _built_in(role):
        return partial(getattr(deap_bridge, role), deap_bridge.resolve(role, setting, _built_in(role)))
    if setting not in suitable:
        raise optnet.InputError(
            f"the {role} {setting!r} does not suit a {type(space).__name__}; use {' or '.join(suitable)}"
        )
    operator: Callable[..., Rows] = getattr(operators, str(setting).replace("-", "_"))
    return operator
