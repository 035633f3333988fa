"""The spaces that a search can explore. Each draws, checks and repairs its own candidates."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain, combinations, islice, permutations
from math import comb, factorial, inf, prod
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from optnet import FloatArray, InputError, IntArray, Message, unknown
from optnet.validation import validated

Rows: TypeAlias = NDArray[Any]
"""Candidates, one per row, in their space's own type."""


class BinarySpace(Message):
    """Candidates are rows of `size` booleans, at most `max_ones` of them true."""

    size: PositiveInt
    """How many booleans a candidate has."""
    max_ones: NonNegativeInt | None = None
    """The most that may be true."""
    typical_ones: PositiveFloat | None = None
    """How many are true, on average, in a random candidate; by default half."""

    @property
    def most_ones(self) -> int:
        return self.size if self.max_ones is None else min(self.size, self.max_ones)

    def count(self) -> float:
        """How many candidates there are."""
        if self.most_ones == self.size:
            return 1 << self.size
        return sum(comb(self.size, ones) for ones in range(self.most_ones + 1))

    def origin(self) -> Rows:
        """Where a local search begins when it is given no start."""
        return np.zeros(self.size, np.bool_)

    def from_unit(self, points: FloatArray) -> Rows:
        """The candidates at these points of the unit cube, for methods that know only real numbers."""
        rows = points > 0.5
        if self.most_ones < self.size:
            np.put_along_axis(rows, np.argsort(-points, axis=1, kind="stable")[:, self.most_ones :], False, axis=1)
        return rows

    def to_unit(self, rows: Rows) -> FloatArray:
        """Points for which `from_unit` gives these rows."""
        return np.where(rows, 0.85, 0.15)

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        """Random candidates."""
        ones = min(self.typical_ones or inf, self.size / 2, 0.75 * self.most_ones)
        return self.repair(rng.random((count, self.size), np.float32) < ones / self.size, rng)

    def repair(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The rows as valid candidates, changed as little as possible and perhaps in place."""
        rows = rows.astype(np.bool_, copy=False)
        if self.most_ones < self.size and len(crowded := np.flatnonzero(rows.sum(axis=1) > self.most_ones)):
            priority = np.where(rows[crowded], rng.random((len(crowded), self.size), np.float32), 2)
            rows[crowded[:, None], np.argpartition(priority, self.most_ones, axis=1)[:, self.most_ones :]] = False
        return rows

    def admit(self, rows: Rows) -> Rows:
        """Rows from outside in this space's own type, or an error if one lies outside it."""
        if not (((rows == 0) | (rows == 1)).all() and (rows.sum(axis=1) <= self.most_ones).all()):
            raise InputError(f"a candidate must hold only 0 and 1, with at most {self.most_ones} ones")
        return rows.astype(np.bool_)

    def batches(self, length: int) -> Iterator[Rows]:
        """Every candidate once, those with the fewest ones first."""
        for ones in range(self.most_ones + 1):
            for chosen in _batched(combinations(range(self.size), ones), length):
                rows = np.zeros((len(chosen), self.size), np.bool_)
                np.put_along_axis(rows, chosen, True, axis=1)
                yield rows


class BoxSpace(Message):
    """Candidates are rows of floats from `low` to `high`. Integers and category codes are whole floats."""

    low: FloatArray
    """The least value of each dimension."""
    high: FloatArray
    """The greatest value of each dimension."""
    kinds: tuple[Literal["real", "integer", "categorical"], ...] = ()
    """One per dimension; by default all are real."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low.ndim != 1 or self.low.shape != self.high.shape or not self.size:
            raise InputError("`low` and `high` must be lists of the same length, with a number per dimension")
        if len(self.kinds) not in (0, self.size):
            raise InputError(f"`kinds` has {len(self.kinds)} entries for {self.size} dimensions")
        if not (np.isfinite(self.low).all() and np.isfinite(self.high).all()):
            raise InputError("`low` and `high` must be finite")
        for at in np.flatnonzero(self.least > self.greatest):
            kind = "whole number" if self.whole[at] else "value"
            raise InputError(f"dimension {at} has no {kind} from low {self.low[at]:g} to high {self.high[at]:g}")
        return self

    @property
    def size(self) -> int:
        return len(self.low)

    @cached_property
    def whole(self) -> NDArray[np.bool_]:
        return np.array([kind != "real" for kind in self.kinds or ("real",) * self.size])

    @cached_property
    def categorical(self) -> NDArray[np.bool_]:
        return np.array([kind == "categorical" for kind in self.kinds or ("real",) * self.size])

    @cached_property
    def least(self) -> FloatArray:
        return np.where(self.whole, np.ceil(self.low), self.low)

    @cached_property
    def greatest(self) -> FloatArray:
        return np.where(self.whole, np.floor(self.high), self.high)

    @cached_property
    def width(self) -> FloatArray:
        """The length of each dimension, in which every whole number takes up one unit."""
        return self.greatest - self.least + self.whole

    def count(self) -> float:
        return inf if self.width[~self.whole].any() else prod(max(1, int(width)) for width in self.width)

    def origin(self) -> Rows:
        middle: Rows = self.from_unit(np.full((1, self.size), 0.5))[0]
        return middle

    def from_unit(self, points: FloatArray) -> Rows:
        return self._nearest(self.least - self.whole / 2 + points * self.width)

    def to_unit(self, rows: Rows) -> FloatArray:
        points: FloatArray = (rows - self.least + self.whole / 2) / np.where(self.width > 0, self.width, 1)
        return points

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        return self.from_unit(rng.random((count, self.size)))

    def repair(self, rows: Rows, rng: np.random.Generator) -> Rows:
        return self._nearest(rows)

    def admit(self, rows: Rows) -> Rows:
        nearest = self._nearest(rows)
        for row, at in np.argwhere(~(np.abs(nearest - rows) <= 1e-9 * self.width * ~self.whole)):
            kind = "a whole number" if self.whole[at] else "a number"
            raise InputError(
                f"dimension {at} must be {kind} from {self.low[at]:g} to {self.high[at]:g}, not {rows[row, at]:g}"
            )
        return nearest

    def batches(self, length: int) -> Iterator[Rows]:
        total = int(self.count())
        for first in range(0, total, length):
            numbers = np.arange(first, min(first + length, total))
            rows = np.tile(self.least, (len(numbers), 1))
            for at in np.flatnonzero(self.whole)[::-1]:
                numbers, digit = np.divmod(numbers, int(self.width[at]))
                rows[:, at] += digit
            yield rows

    def _nearest(self, rows: Rows) -> Rows:
        rounded = np.where(self.whole, np.rint(rows), rows) if self.kinds else rows
        # Adding zero turns -0.0 into 0.0, so that equal candidates have equal bits.
        return np.minimum(np.maximum(rounded, self.least), self.greatest) + 0.0


class PermutationSpace(Message):
    """Candidates are rows that hold each of the integers below `size` once."""

    size: PositiveInt
    """How many items are put in order."""

    def count(self) -> float:
        return factorial(self.size)

    def origin(self) -> Rows:
        return np.arange(self.size)

    def from_unit(self, points: FloatArray) -> Rows:
        return np.argsort(points, axis=1, kind="stable")

    def to_unit(self, rows: Rows) -> FloatArray:
        return (np.argsort(rows, axis=1) + 0.5) / self.size

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        return rng.permuted(np.tile(self.origin(), (count, 1)), axis=1)

    def repair(self, rows: Rows, rng: np.random.Generator) -> Rows:
        return rows

    def admit(self, rows: Rows) -> Rows:
        if not (np.sort(rows, axis=1) == self.origin()).all():
            raise InputError(f"a candidate must hold each whole number from 0 to {self.size - 1} once")
        return rows.astype(np.int64)

    def batches(self, length: int) -> Iterator[Rows]:
        return _batched(permutations(range(self.size)), length)


Space = BinarySpace | BoxSpace | PermutationSpace


def as_space(given: Any) -> Space:
    """A space from itself, from (low, high) pairs, or from its fields and, for permutations, its `type`."""
    if isinstance(given, Space):
        return given
    if not isinstance(given, Mapping):
        pairs = np.array(given, object)
        if pairs.shape[1:] != (2,):
            raise InputError("expected a space, or a (low, high) pair for each dimension")
        return validated(BoxSpace, {"low": pairs[:, 0], "high": pairs[:, 1]})
    fields = dict(given)
    kinds = {kind.__name__: kind for kind in get_args(Space)}
    name = str(fields.pop("type", "BinarySpace" if "size" in fields else "BoxSpace"))
    if name not in kinds:
        raise InputError(unknown("space", name, kinds))
    space: Space = validated(kinds[name], fields)
    return space


def _batched(items: Iterator[tuple[int, ...]], length: int) -> Iterator[IntArray]:
    while batch := list(islice(items, length)):
        yield np.fromiter(chain.from_iterable(batch), np.int64).reshape(len(batch), len(batch[0]))
