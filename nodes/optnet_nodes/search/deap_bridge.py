"""DEAP's operators on whole batches, fenced off from the global generators that DEAP draws from."""

import inspect
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

import optnet

from .spaces import BinarySpace, Floats, Indices, PermutationSpace, Rows, Space

Plugged = str | dict[str, Any] | Callable[..., Any]
"""An operator as a setting: a name, a mapping of `name` and DEAP's arguments, or a function in DEAP's style."""
_PREFIXES = {"crossover": "cx", "mutation": "mut", "selection": "sel"}
_OPERANDS = {"crossover": 2, "mutation": 1, "selection": 2}
_global_generators = threading.RLock()


@contextmanager
def fenced(rng: Generator) -> Iterator[None]:
    """Seed the global generators from `rng`, and put them back afterwards. One thread at a time is inside.

    No port may be called inside: another run would have to wait for the evaluation.
    """
    seed = int(rng.bit_generator.random_raw())
    with _global_generators:
        python_state, numpy_generator = random.getstate(), np.random.get_state(legacy=False)
        random.seed(seed)
        np.random.seed(seed >> 32)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_generator)


def resolve(role: str, setting: Plugged, built_in: list[str]) -> Callable[..., Any]:
    """The function that a setting stands for. Only DEAP's own operators can be named."""
    if callable(setting):
        return setting
    from deap import tools

    arguments = dict(setting) if isinstance(setting, Mapping) else {"name": setting}
    # On the command line, `mutation=mutFlipBit mutation.indpb=0.1` puts the name under `source`.
    name = arguments.pop("name", None) or arguments.pop("source", None)
    names = [name for name in dir(tools) if name.startswith(_PREFIXES[role]) and callable(getattr(tools, name))]
    if name in built_in:
        raise optnet.InputError(f"the {role} {name!r} takes no arguments; give its name alone")
    if name not in names:
        raise optnet.InputError(optnet.unknown(role, name, [*built_in, *names]))
    function = getattr(tools, name)
    try:
        inspect.signature(function).bind(*[None] * _OPERANDS[role], **arguments)
    except TypeError as error:
        raise optnet.InputError(f"{name}: {error}; write it as {{name: {name}, ARGUMENT: VALUE}}") from None
    return partial(function, **arguments)


def crossover(function: Callable[..., Any], mothers: Rows, fathers: Rows, space: Space, rng: Generator) -> Rows:
    """The first child of each pair."""
    with fenced(rng):
        return _rows([function(*pair)[0] for pair in zip(mothers.tolist(), fathers.tolist(), strict=True)], space)


def mutation(function: Callable[..., Any], rows: Rows, space: Space, rng: Generator) -> Rows:
    """Each row, mutated."""
    with fenced(rng):
        return _rows([function(row)[0] for row in rows.tolist()], space)


def selection(function: Callable[..., Any], scores: Floats, count: int, rng: Generator) -> Indices:
    """The positions of `count` selected members, in random order."""
    population = individuals(scores[:, None])
    with fenced(rng):
        chosen = [member[0] for member in function(population, count)]
    if not chosen:
        raise optnet.InputError("the selection operator chose no parents")
    return rng.permutation(np.resize(chosen, count))


class Individual(list[Any]):
    """A candidate as DEAP wants it, without `deap.creator`, which keeps its classes in a global."""

    fitness: Any


@cache
def _minimised(objectives: int) -> type:
    from deap.base import Fitness

    return type("Minimised", (Fitness,), {"weights": (-1.0,) * objectives})


def individuals(objectives: Floats) -> list[Individual]:
    """An individual per row of objectives, all to be minimised. It holds just its position."""
    fitness = _minimised(objectives.shape[1])
    population = [Individual([position]) for position in range(len(objectives))]
    for member, figures in zip(population, objectives.tolist(), strict=True):
        member.fitness = fitness(figures)
    return population


def _rows(children: list[Any], space: Space) -> Rows:
    if any(np.ndim(child) != 1 or len(child) != space.size for child in children[:1]) or len({*map(len, children)}) > 1:
        raise optnet.InputError(f"an operator must return a tuple of candidates, each of {space.size} values")
    rows = np.array(children, np.float64)
    if np.isnan(rows).any():
        raise optnet.InputError("an operator gave a candidate that holds NaN")
    if isinstance(space, PermutationSpace):
        try:
            return space.admit(rows)
        except optnet.InputError as error:
            raise optnet.InputError(f"the operator does not suit permutations: {error}") from None
    return rows >= 0.5 if isinstance(space, BinarySpace) else rows
