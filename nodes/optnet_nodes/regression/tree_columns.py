"""The encoded columns as trees read them: sorted, or for a yes-or-no column as the rows that say yes."""

from typing import NamedTuple

import numpy as np

from optnet import Array, FloatArray, IntArray

from .training import TrainingSet

HALF = np.uint64(32)


class Columns(NamedTuple):
    """Columns are numbered so that the sorted ones, of which there is at least one, come before the flags."""

    x: FloatArray
    sources: IntArray
    """Each column's place in `x`."""
    directions: IntArray
    entries: Array
    """A row per sorted column. An entry holds a row's number in its low half, and its value's rank in its high half."""
    middles: FloatArray
    """Per column, the middle of its range. A flag is raised above it."""
    raised: Array
    """The raised flags, row after row."""
    starts: Array
    """Where each row's flags start in `raised`, and where the last row's end."""


def arranged(training: TrainingSet) -> Columns:
    """Levels of a category are flags, as is any column of two values."""
    x, encoding = training.x, training.encoding
    low, high = x.min(axis=0), x.max(axis=0)
    is_level = np.array([name in encoding.levels for name in encoding.features])[encoding.owners]
    is_flag = is_level | ((x == low) | (x == high)).all(axis=0)
    is_flag[0] &= not is_flag.all()
    sources, sorted_count = is_flag.argsort(kind="stable"), np.count_nonzero(~is_flag)
    middles = (low + high) / 2
    rows, flags = np.nonzero((x > middles)[:, is_flag])
    return Columns(
        x=x,
        sources=sources,
        directions=training.directions[sources],
        entries=_entries(np.ascontiguousarray(x.T[~is_flag])),
        middles=middles[sources],
        raised=(sorted_count + flags).astype(np.uint32),
        starts=rows.searchsorted(np.arange(len(x) + 1)).astype(np.uint64),
    )


def _entries(columns: FloatArray) -> Array:
    order = columns.argsort(axis=1)
    rises = np.diff(np.take_along_axis(columns, order, axis=1), axis=1) > 0
    entries = order.view(np.uint64)
    entries[:, 1:] |= rises.cumsum(axis=1, dtype=np.uint64) << HALF
    entries.sort(axis=1)  # ties too get one order on every machine
    return entries
