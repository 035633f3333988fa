"""Crossover and mutation, each on a whole batch of candidates. The space repairs what they give."""

import numpy as np
from numpy.random import Generator

from optnet import IntArray

from ..compiled import kernel
from .spaces import BinarySpace, BoxSpace, PermutationSpace, Rows, Space


def uniform(mothers: Rows, fathers: Rows, space: Space, rng: Generator) -> Rows:
    """Each value comes from either parent."""
    noise = rng.bit_generator.random_raw(mothers.size // 64 + 1).view(np.uint8)
    return _mixed(mothers, fathers, np.unpackbits(noise, count=mothers.size).view(np.bool_).reshape(mothers.shape))


def one_point(mothers: Rows, fathers: Rows, space: Space, rng: Generator) -> Rows:
    """The mother's values up to a cut, and the father's after it."""
    cuts = 1 + _below(space.size - 1, (len(mothers), 1), rng)
    return _mixed(mothers, fathers, np.arange(space.size) >= cuts)


def two_point(mothers: Rows, fathers: Rows, space: Space, rng: Generator) -> Rows:
    """The father's values between two cuts, and the mother's around them."""
    first, second = _below(space.size + 1, (2, len(mothers), 1), rng)
    places = np.arange(space.size)
    return _mixed(mothers, fathers, (places >= first) ^ (places >= second))


def blend(mothers: Rows, fathers: Rows, space: BoxSpace, rng: Generator) -> Rows:
    """A point between the parents or somewhat beyond. A category comes from either parent.

    The children take turns at three kinds: blended per dimension (BLX-0.5); on the parents' line, which follows
    valleys across the axes; and with each value from one parent, which keeps values that sit in separate basins.
    """
    shares = 2 * rng.random(mothers.shape) - 0.5
    shares[1::3] = 2 * shares[1::3, :1] - 0.5
    shares[2::3] = shares[2::3] > 0.5
    if space.categorical.any():
        shares = np.where(space.categorical, rng.random(mothers.shape) < 0.5, shares)
    # Exact where the share is 1, so that a copy of a parent is known as one.
    children: Rows = np.where(shares == 1, fathers, mothers + shares * (fathers - mothers))
    return children


def order(mothers: Rows, fathers: Rows, space: PermutationSpace, rng: Generator) -> Rows:
    """A stretch of the mother stays in place, and the other items follow it in the father's order."""
    return _order_crossover(mothers, fathers, _below(space.size, (len(mothers), 2), rng))


def flip(rows: Rows, space: BinarySpace, rng: Generator) -> Rows:
    """One random bit changes."""
    rows[np.arange(len(rows)), _below(space.size, len(rows), rng)] ^= True
    return rows


def add_drop_swap(rows: Rows, space: BinarySpace, rng: Generator) -> Rows:
    """A zero is set, a one is cleared, or both, equally often however few the ones are."""
    _add_drop_swap(rows, rng.random((len(rows), 3)))
    return rows


def gaussian(rows: Rows, space: BoxSpace, rng: Generator) -> Rows:
    """One dimension takes a normal step, on a scale from a thousandth of its range to half; a category is redrawn."""
    each, axes = np.arange(len(rows)), _below(space.size, len(rows), rng)
    steps = rng.standard_normal(len(rows)) * space.width[axes] * 0.5 * 500 ** -rng.random(len(rows))
    steps += np.sign(steps) * space.whole[axes] / 2
    redrawn = space.least[axes] + np.floor(rng.random(len(rows)) * space.width[axes])
    rows[each, axes] = np.where(space.categorical[axes], redrawn, rows[each, axes] + steps)
    return rows


def inversion(rows: Rows, space: PermutationSpace, rng: Generator) -> Rows:
    """A random stretch is reversed."""
    first, last = np.sort(_below(space.size, (2, len(rows), 1), rng), axis=0)
    return reversed_stretches(rows, first, last)


def insertion(rows: Rows, space: PermutationSpace, rng: Generator) -> Rows:
    """A random item moves to a random place."""
    source, target = _below(space.size, (2, len(rows), 1), rng)
    return moved_items(rows, source, target)


def exchange(rows: Rows, space: PermutationSpace, rng: Generator) -> Rows:
    """Two random items change places."""
    first, second = _below(space.size, (2, len(rows), 1), rng)
    return exchanged_items(rows, first, second)


def exchanged_items(rows: Rows, first: IntArray, second: IntArray) -> Rows:
    """Each row with the items at `first` and `second` exchanged. Both are columns."""
    places = np.arange(rows.shape[1])
    return np.take_along_axis(
        rows, np.where((places == first) | (places == second), first + second - places, places), 1
    )


def reversed_stretches(rows: Rows, first: IntArray, last: IntArray) -> Rows:
    """Each row with the stretch from `first` to `last` reversed. Both are columns."""
    places = np.arange(rows.shape[1])
    return np.take_along_axis(rows, np.where((first <= places) & (places <= last), first + last - places, places), 1)


def moved_items(rows: Rows, source: IntArray, target: IntArray) -> Rows:
    """Each row with the item at `source` moved to `target`. Both are columns."""
    places = np.arange(rows.shape[1])
    without_target = places - (places > target)
    return np.take_along_axis(rows, np.where(places == target, source, without_target + (without_target >= source)), 1)


def _below(limit: int, shape: int | tuple[int, ...], rng: Generator) -> IntArray:
    """Random whole numbers. `Generator.integers` takes several times as long on a small batch."""
    return (rng.random(shape) * limit).astype(np.int64)


def _mixed(mothers: Rows, fathers: Rows, from_father: Rows) -> Rows:
    if mothers.dtype == np.bool_:  # `where` branches on every value, which random masks make slow
        children: Rows = mothers ^ ((mothers ^ fathers) & from_father)
        return children
    return np.where(from_father, fathers, mothers)


@kernel
def _order_crossover(mothers: IntArray, fathers: IntArray, cuts: IntArray) -> IntArray:
    count, size = mothers.shape
    children = np.empty((count, size), np.int64)
    taken_by = np.empty(size, np.int64)
    for item in range(size):
        taken_by[item] = -1
    for row in range(count):
        first, last = min(cuts[row, 0], cuts[row, 1]), max(cuts[row, 0], cuts[row, 1])
        for place in range(first, last + 1):
            children[row, place] = mothers[row, place]
            taken_by[mothers[row, place]] = row
        free = last + 1
        for place in range(last + 1, last + 1 + size):
            item = fathers[row, place - size if place >= size else place]
            if taken_by[item] != row:
                children[row, free - size if free >= size else free] = item
                free += 1
    return children


@kernel
def _add_drop_swap(rows: Rows, draws: Rows) -> None:
    size = rows.shape[1]
    for row in range(len(rows)):
        ones = 0
        for place in range(size):
            ones += rows[row, place]
        # The ranks, among the ones and among the zeros, of the bits to change; -1 for none.
        drop = int(draws[row, 1] * ones) if draws[row, 0] < 2 / 3 or ones == size else -1
        add = int(draws[row, 2] * (size - ones)) if draws[row, 0] >= 1 / 3 or ones == 0 else -1
        for place in range(size):
            bit = rows[row, place]
            rows[row, place] = drop != 0 if bit else add == 0
            drop -= bit
            add -= not bit
