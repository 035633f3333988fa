"""Growing regression trees with exact splits (CART).

Columns are sorted once for the whole forest. A split keeps that order on both of its sides, so no node sorts.
Flags need no order: one pass over a node's raised flags judges them all.
"""

from typing import NamedTuple, Protocol

import numpy as np

from optnet import Array, BoolArray, FloatArray, IntArray

from ..compiled import inlined, inner, lean
from .forest_kernels import Nodes, descend
from .tree_columns import HALF, Columns

_ROW = np.uint64(0xFFFF_FFFF)
_ONE = np.uint64(1)
_TRACE = 1e-300
"""A split that gains nothing is still better than none: the next may reveal an interaction."""
_MULTIPLIER = np.uint64(6364136223846793005)


class Branch(Protocol):
    """A node that is yet to grow, as a record. Its rows are `start:stop` on one `side` of the workspace.

    Only the workspace's first `varying` columns can still split them. A right child names its `parent`. Directions
    keep the node's value between `least` and `greatest`.
    """

    start: int
    stop: int
    side: int
    varying: int
    parent: int
    least: float
    greatest: float


BRANCH = np.dtype(list(Branch.__annotations__.items()))


class Sample(NamedTuple):
    """What trees learn from, and how. `y` is one target."""

    columns: Columns
    y: FloatArray
    per_split: int
    leaf_rows: int


class Workspace(NamedTuple):
    """`entries` has two sides, and a split copies from one to the other. `random` is a generator's state."""

    entries: Array
    columns: Array
    branches: Array
    goes_left: BoolArray
    balances: FloatArray
    flags: FloatArray
    """Per column: how many of the node's rows raise it, and the sum of their distances from the mean."""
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
    for column in range(len(sample.columns.entries)):
        count = np.uint64(0)
        for entry in sample.columns.entries[column]:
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
        mean, is_pure = _mean(sample.y, space.entries[branch.side, 0], branch)
        nodes.values[node] = min(max(mean, branch.least), branch.greatest)
        nodes.columns[node], nodes.thresholds[node], nodes.right[node] = 0, -np.inf, node
        waiting -= 1
        split = _NO_SPLIT if is_pure else _best_split(sample, space, branch, mean)
        if split.rows:
            source, threshold = sample.columns.sources[split.column], _threshold(sample.columns, space, branch, split)
            nodes.columns[node], nodes.thresholds[node] = source, threshold
            gains[source] += split.root_gain**2
            for entry in space.entries[branch.side, 0, branch.start : branch.stop]:
                space.goes_left[entry & _ROW] = sample.columns.x[entry & _ROW, source] <= threshold
            _partition(space, branch, split)
            _fork(branch, space.branches[waiting + 1], split, mean, sample.columns.directions[split.column])
            branch.parent = node
            waiting += 2
        node += 1
    return node


@inlined
def _mean(y: FloatArray, entries: Array, branch: Branch) -> tuple[float, bool]:
    """The mean target of a branch's rows, and whether all are equal."""
    first, total, is_pure = y[entries[branch.start] & _ROW], 0.0, True
    for at in range(np.uint64(branch.start + 1), np.uint64(branch.stop)):
        total += y[entries[at] & _ROW] - first
        is_pure &= y[entries[at] & _ROW] == first
    return first + total / (branch.stop - branch.start), is_pure


@inlined
def _best_split(sample: Sample, space: Workspace, branch: Branch, mean: float) -> Split:
    """The best split among `per_split` random columns, or among more while none allows any."""
    size, columns = branch.stop - branch.start, space.columns
    for count in range(1, size):
        allowed = min(count, size - count) >= sample.leaf_rows
        space.balances[count] = np.sqrt(size / (count * (size - count))) * allowed
    if len(columns) > len(sample.columns.entries):
        _count_flags(sample, space, branch, mean)
    best, tried, visited = _NO_SPLIT, 0, 0
    # All columns part two rows alike.
    while tried < branch.varying and (not best.rows or (visited < sample.per_split and size > 2)):
        place = tried + _random_below(space.random, len(columns) - visited)
        visited += 1
        if place < branch.varying:
            column = columns[place]
            columns[place], columns[tried] = columns[tried], column
            tried += 1
            if column < len(sample.columns.entries):
                split = _scan(sample, space, branch, mean, column)
            else:
                split = _flag_split(sample, space, size, column)
            best = split if split.root_gain > best.root_gain else best
    return best


@inlined
def _scan(sample: Sample, space: Workspace, branch: Branch, mean: float, column: int) -> Split:
    """One column's best split. It lowers the sum of squares by `(excess * balance)**2`."""
    entries, direction = (
        space.entries[branch.side, column, branch.start : branch.stop],
        sample.columns.directions[column],
    )
    best, best_count, best_excess, excess = 0.0, 0, 0.0, 0.0
    for count in range(_ONE, np.uint64(len(entries))):
        excess += sample.y[entries[count - _ONE] & _ROW] - mean
        allowed = (entries[count] >> HALF != entries[count - _ONE] >> HALF) & (excess * direction <= 0)
        root_gain = (abs(excess) + _TRACE) * space.balances[count] * allowed
        if root_gain > best:
            best, best_count, best_excess = root_gain, int(np.int64(count)), excess
    return Split(best, column, best_count, best_excess)


@inlined
def _count_flags(sample: Sample, space: Workspace, branch: Branch, mean: float) -> None:
    raised, starts = sample.columns.raised, sample.columns.starts
    for place in range(branch.varying):
        space.flags[space.columns[place], 0] = space.flags[space.columns[place], 1] = 0
    for entry in space.entries[branch.side, 0, branch.start : branch.stop]:
        row = entry & _ROW
        for at in range(starts[row], starts[row + _ONE]):
            space.flags[raised[at], 0] += 1
            space.flags[raised[at], 1] += sample.y[row] - mean


@inlined
def _flag_split(sample: Sample, space: Workspace, size: int, column: int) -> Split:
    rows, excess = size - int(space.flags[column, 0]), -space.flags[column, 1]
    if rows == 0 or rows == size or excess * sample.columns.directions[column] > 0:
        return _NO_SPLIT
    return Split((abs(excess) + _TRACE) * space.balances[rows], column, rows, excess)


@inlined
def _random_below(state: Array, bound: int) -> int:
    """The high half of Knuth's linear congruential generator, scaled."""
    state[0] = state[0] * _MULTIPLIER + _ONE
    return np.int64((state[0] >> HALF) * np.uint64(bound) >> HALF)  # type: ignore[return-value]


@inlined
def _threshold(columns: Columns, space: Workspace, branch: Branch, split: Split) -> float:
    if split.column >= len(columns.entries):
        return columns.middles[split.column]  # type: ignore[no-any-return]
    entries, source = space.entries[branch.side, split.column], columns.sources[split.column]
    low = columns.x[entries[branch.start + split.rows - 1] & _ROW, source]
    high = columns.x[entries[branch.start + split.rows] & _ROW, source]
    middle = (low + high) / 2
    return middle if middle < high else low  # type: ignore[no-any-return]


@inlined
def _partition(space: Workspace, branch: Branch, split: Split) -> None:
    """Copy the varying sorted columns to the other side, left rows first. A column found constant stops varying.

    The first column is always copied, since it also lists the rows.
    """
    start, middle, stop = np.uint64(branch.start), np.uint64(branch.start + split.rows), np.uint64(branch.stop)
    source, target, columns = space.entries[branch.side], space.entries[1 - branch.side], space.columns
    for place in range(branch.varying - 1, -1, -1):
        column = np.uint64(columns[place])
        is_flag = column >= len(source)
        if is_flag:
            varies = 0 < space.flags[column, 0] < stop - start
        else:
            varies = column == 0 or source[column, start] >> HALF != source[column, stop - _ONE] >> HALF
        if not varies:
            branch.varying -= 1
            columns[place], columns[branch.varying] = columns[branch.varying], columns[place]
        if is_flag or not varies:
            continue
        left, right = start, middle
        for at in range(start, stop):
            entry = source[column, at]
            goes_left = np.uint64(space.goes_left[entry & _ROW])
            target[column, right + goes_left * (left - right)] = entry
            left += goes_left
            right += _ONE - goes_left


@inlined
def _fork(branch: Branch, left: Branch, split: Split, mean: float, direction: int) -> None:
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
    descend(nodes, root, sample.columns.x, space.rows[:count], space.leaves)
    for at in range(count):
        row = space.rows[at]
        residual = nodes.values[space.leaves[at]] - sample.y[row]
        votes[0, row] += 1
        votes[1, row] += residual
        votes[2, row] += residual**2
