"""Growing regression trees with exact splits (CART).

Every column is sorted once for the whole forest. A split keeps that order on both of its sides, so no node sorts.
An entry of a sorted column holds a row's number in its low half, and in its high half the rank of the row's value.
"""

from typing import NamedTuple

import numpy as np

from optnet import Array, BoolArray, FloatArray, IntArray

from ..compiled import inlined, inner, lean
from .forest_kernels import Nodes, descend

HALF = np.uint64(32)
_ROW = np.uint64(0xFFFF_FFFF)
_ONE = np.uint64(1)
_TRACE = 1e-300
"""A split that gains nothing is still better than none: the next may reveal an interaction."""
_MULTIPLIER = np.uint64(6364136223846793005)

BRANCH = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "side", "varying", "parent")]
    + [(name, np.float64) for name in ("least", "greatest")]
)
"""A node that is yet to grow. Its rows are `start:stop` on one `side` of the workspace, in the first `varying`
columns; the others are constant there. A right child names its `parent`. Directions bound the node's value."""


class Sample(NamedTuple):
    """What trees learn from, and how: `y` is one target, and `entries` has a sorted row per column of `x`."""

    x: FloatArray
    y: FloatArray
    entries: Array
    directions: IntArray
    per_split: int
    leaf_rows: int


class Workspace(NamedTuple):
    """`entries` has two sides, and a split copies from one to the other. `random` is a generator's state."""

    entries: Array
    columns: Array
    branches: Array
    goes_left: BoolArray
    balances: FloatArray
    rows: Array
    leaves: Array
    random: Array


class Tally(NamedTuple):
    """Per row, its out-of-bag residuals' number, sum and sum of squares; per column, its splits' gains."""

    votes: FloatArray
    gains: FloatArray


class Split(NamedTuple):
    """The first `rows` by `column` go left. Their distances from the node's mean add up to `excess`."""

    root_gain: float
    column: int
    rows: int
    excess: float


_NO_SPLIT = Split(0.0, 0, 0, 0.0)


@lean
def grow_trees(sample: Sample, drawn: BoolArray, space: Workspace, nodes: Nodes, roots: IntArray, tally: Tally) -> None:
    """Grow a tree on each row of `drawn`, from node `roots[0]` on. The last of `roots` becomes the first free node."""
    for tree in range(len(drawn)):
        count = _select(sample, drawn[tree], space)
        roots[tree + 1] = _grow(sample, count, space, nodes, roots[tree], tally.gains)
        _vote(sample, drawn[tree], space, nodes, roots[tree], tally.votes)


@inlined
def _select(sample: Sample, drawn: BoolArray, space: Workspace) -> int:
    """Copy the drawn rows' entries to the workspace, and count them."""
    count = np.uint64(0)
    for column in range(len(sample.entries)):
        count = np.uint64(0)
        for entry in sample.entries[column]:
            space.entries[0, column, count] = entry
            count += np.uint64(drawn[entry & _ROW])
    return np.int64(count)  # type: ignore[return-value]


@inner
def _grow(sample: Sample, count: int, space: Workspace, nodes: Nodes, node: int, gains: FloatArray) -> int:
    """Grow one tree, depth first. Returns the first free node."""
    root = space.branches[0]
    root.start, root.stop, root.side, root.varying, root.parent = 0, count, 0, len(space.columns), -1
    root.least, root.greatest = -np.inf, np.inf
    waiting = 1
    while waiting:
        branch = space.branches[waiting - 1]
        if branch.parent >= 0:
            nodes.right[branch.parent] = node
        mean, is_pure = _mean(sample.y, space.entries[branch.side, space.columns[0]], branch)
        nodes.values[node] = min(max(mean, branch.least), branch.greatest)
        nodes.columns[node], nodes.thresholds[node], nodes.right[node] = 0, -np.inf, node
        waiting -= 1
        split = _NO_SPLIT if is_pure else _best_split(sample, space, branch, mean)
        if split.rows:
            gains[split.column] += split.root_gain**2
            nodes.columns[node] = split.column
            nodes.thresholds[node] = _threshold(sample.x, space.entries[branch.side, split.column], branch, split)
            _partition(space, branch, split)
            _fork(branch, space.branches[waiting + 1], split, mean, sample.directions[split.column])
            branch.parent = node
            waiting += 2
        node += 1
    return node


@inlined
def _mean(y: FloatArray, entries: Array, branch: Array) -> tuple[float, bool]:
    """The mean target of a branch's rows, and whether all are equal."""
    first, total, is_pure = y[entries[branch.start] & _ROW], 0.0, True
    for at in range(np.uint64(branch.start + 1), np.uint64(branch.stop)):
        total += y[entries[at] & _ROW] - first
        is_pure &= y[entries[at] & _ROW] == first
    return first + total / (branch.stop - branch.start), is_pure


@inlined
def _best_split(sample: Sample, space: Workspace, branch: Array, mean: float) -> Split:
    """The best split among `per_split` random columns, or among more while none allows any."""
    size, columns = branch.stop - branch.start, space.columns
    for count in range(1, size):
        allowed = min(count, size - count) >= sample.leaf_rows
        space.balances[count] = np.sqrt(size / (count * (size - count))) * allowed
    best, tried, visited = _NO_SPLIT, 0, 0
    # All columns part two rows alike.
    while tried < branch.varying and (not best.rows or (visited < sample.per_split and size > 2)):
        place = tried + _random_below(space.random, len(columns) - visited)
        visited += 1
        if place < branch.varying:
            column = columns[place]
            columns[place], columns[tried] = columns[tried], column
            tried += 1
            split = _scan(sample, space, branch, mean, np.int64(column))
            best = split if split.root_gain > best.root_gain else best
    return best


@inlined
def _scan(sample: Sample, space: Workspace, branch: Array, mean: float, column: int) -> Split:
    """One column's best split. It lowers the sum of squares by `(excess * balance)**2`."""
    entries, direction = space.entries[branch.side, column, branch.start : branch.stop], sample.directions[column]
    best, best_count, best_excess, excess = 0.0, np.uint64(0), 0.0, 0.0
    for count in range(_ONE, np.uint64(len(entries))):
        excess += sample.y[entries[count - _ONE] & _ROW] - mean
        allowed = (entries[count] >> HALF != entries[count - _ONE] >> HALF) & (excess * direction <= 0)
        root_gain = (abs(excess) + _TRACE) * space.balances[count] * allowed
        if root_gain > best:
            best, best_count, best_excess = root_gain, count, excess
    return Split(best, column, np.int64(best_count), best_excess)


@inlined
def _random_below(state: Array, bound: int) -> int:
    """The high half of Knuth's linear congruential generator, scaled."""
    state[0] = state[0] * _MULTIPLIER + _ONE
    return np.int64((state[0] >> HALF) * np.uint64(bound) >> HALF)  # type: ignore[no-any-return]


@inlined
def _threshold(x: FloatArray, entries: Array, branch: Array, split: Split) -> float:
    low = x[entries[branch.start + split.rows - 1] & _ROW, split.column]
    high = x[entries[branch.start + split.rows] & _ROW, split.column]
    middle = (low + high) / 2
    return middle if middle < high else low  # type: ignore[no-any-return]


@inlined
def _partition(space: Workspace, branch: Array, split: Split) -> None:
    """Copy the varying columns to the other side, left rows first. A column found constant stops varying."""
    start, middle, stop = np.uint64(branch.start), np.uint64(branch.start + split.rows), np.uint64(branch.stop)
    source, target, columns = space.entries[branch.side], space.entries[1 - branch.side], space.columns
    for at in range(start, stop):
        space.goes_left[source[split.column, at] & _ROW] = at < middle
    for place in range(branch.varying - 1, -1, -1):
        column = columns[place]
        if source[column, start] >> HALF == source[column, stop - _ONE] >> HALF:
            branch.varying -= 1
            columns[place], columns[branch.varying] = columns[branch.varying], column
            continue
        left, right = start, middle
        for at in range(start, stop):
            entry = source[column, at]
            goes_left = np.uint64(space.goes_left[entry & _ROW])
            target[column, right + goes_left * (left - right)] = entry
            left += goes_left
            right += _ONE - goes_left


@inlined
def _fork(branch: Array, left: Array, split: Split, mean: float, direction: int) -> None:
    """Fill in the left child, and turn the branch into the right one."""
    right, right_count = branch, branch.stop - branch.start - split.rows
    between = mean + split.excess * (1 / split.rows - 1 / right_count) / 2
    between = min(max(between, branch.least), branch.greatest)
    left.start, left.stop, left.varying, left.parent = branch.start, branch.start + split.rows, branch.varying, -1
    left.least, left.greatest = branch.least, branch.greatest
    left.side = right.side = 1 - branch.side
    right.start = left.stop
    if direction > 0:
        left.greatest = right.least = between
    elif direction < 0:
        left.least = right.greatest = between


@inlined
def _vote(sample: Sample, drawn: BoolArray, space: Workspace, nodes: Nodes, root: int, votes: FloatArray) -> None:
    count = 0
    for row in range(len(drawn)):
        space.rows[count] = row
        count += not drawn[row]
    descend(nodes, root, sample.x, space.rows[:count], space.leaves)
    for at in range(count):
        row = space.rows[at]
        residual = nodes.values[space.leaves[at]] - sample.y[row]
        votes[0, row] += 1
        votes[1, row] += residual
        votes[2, row] += residual**2
