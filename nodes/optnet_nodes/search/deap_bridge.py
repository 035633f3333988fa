"""DEAP's operators on whole batches.

DEAP draws from the global `random`, which any other thread may use meanwhile. So its operators run from private
copies of their modules, with a generator of their own.
"""

import importlib.util
import inspect
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.random import Generator

import optnet
from optnet import FloatArray, IntArray

from .spaces import BinarySpace, PermutationSpace, Rows, Space

Plugged = str | dict[str, Any] | Callable[..., Any]
"""An operator as a setting: a name, a mapping of `name` and DEAP's arguments, or a function in DEAP's style."""
_PREFIXES = {"crossover": "cx", "mutation": "mut", "selection": "sel"}
_OPERANDS = {"crossover": 2, "mutation": 1, "selection": 2}
_MODULES = ("deap.tools.crossover", "deap.tools.mutation", "deap.tools.selection")
_PROPORTIONAL = ("selRoulette", "selStochasticUniversalSampling")
"""These take a fitness as the share of a wheel, so it must be positive and higher must be better."""
_private_random = random.Random()
_drawing = threading.RLock()


@contextmanager
def _seeded(function: Callable[..., Any], rng: Generator) -> Iterator[Callable[..., Any]]:
    """The operator, with what it draws from seeded by `rng`. One thread at a time is inside, so call no port."""
    seed = int(rng.bit_generator.random_raw())
    operator = _unwrapped(function)
    with _drawing:
        # A decorator takes on the name and the module of what it wraps, but not the globals.
        if getattr(operator.func, "__globals__", {}).get("__name__") in _MODULES:
            _private_random.seed(seed)
            private = getattr(_private_copy(operator.func.__module__), operator.func.__name__)
            yield partial(private, *operator.args, **operator.keywords)
            return
        # Another function may draw from the global generators, which are put back afterwards.
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        random.seed(seed)
        np.random.seed(seed >> 32)
        try:
            yield function
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _unwrapped(function: Callable[..., Any]) -> partial[Any]:
    """The function itself with its arguments, from within any partials, such as a toolbox's."""
    if not isinstance(function, partial):
        return partial(function)
    inner = _unwrapped(function.func)
    return partial(inner.func, *inner.args, *function.args, **inner.keywords | function.keywords)


@cache
def _private_copy(name: str) -> ModuleType:
    spec = importlib.util.find_spec(name)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module)["random"] = _private_random
    return module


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
    with _seeded(function, rng) as operator:
        return _rows([operator(*pair)[0] for pair in zip(mothers.tolist(), fathers.tolist(), strict=True)], space)


def mutation(function: Callable[..., Any], rows: Rows, space: Space, rng: Generator) -> Rows:
    """Each row, mutated."""
    with _seeded(function, rng) as operator:
        return _rows([operator(row)[0] for row in rows.tolist()], space)


def selection(function: Callable[..., Any], scores: FloatArray, count: int, rng: Generator) -> IntArray:
    """The positions of `count` selected members, in random order."""
    if getattr(_unwrapped(function).func, "__name__", None) in _PROPORTIONAL:
        population = individuals(proportional_shares(scores)[:, None], weight=1.0)
    else:
        population = individuals(scores[:, None])
    with _seeded(function, rng) as operator:
        chosen = [member[0] for member in operator(population, count)]
    if not chosen:
        raise optnet.InputError("the selection operator chose no parents")
    return rng.permutation(np.resize(chosen, count))


def proportional_shares(scores: FloatArray) -> FloatArray:
    """Chances, not yet scaled, in proportion to how far each of these rising scores lies below the worst finite one."""
    finite = np.isfinite(scores)
    leads = np.where(finite, scores[finite][-1] / 2 - scores / 2, 0) if finite.any() else np.ones(len(scores))
    return np.asarray(leads / leads.max() if leads.any() else finite, np.float64)


class Individual(list[Any]):
    """A candidate as DEAP wants it, without `deap.creator`, which keeps its classes in a global."""

    fitness: Any


@cache
def _fitness(weights: tuple[float, ...]) -> type:
    from deap.base import Fitness

    return type("Weighted", (Fitness,), {"weights": weights})


def individuals(objectives: FloatArray, weight: float = -1.0) -> list[Individual]:
    """An individual per row of objectives, by default to be minimised. It holds just its position."""
    fitness = _fitness((weight,) * objectives.shape[1])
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
