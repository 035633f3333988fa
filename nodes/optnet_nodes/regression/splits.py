"""Splitting rows by units: sets of rows, such as repeats or a group's, that stay on one side."""

import numpy as np

from optnet import BoolArray, FloatArray, IntArray

_HASHED_CELLS = 1 << 18
_MOST_ODDS = 20
"""By how much equal inputs may raise the odds of equal targets, before such rows are taken for copies."""


def repeats(values: FloatArray, rows: IntArray, inputs: IntArray, targets: IntArray) -> IntArray:
    """A label per row, the same for rows that are copies of each other.

    Where inputs and targets take few values, as in a survey, rows are equal by chance. Holding all of them out
    together would leave a model only the other answers to the same inputs, so such rows count as distinct.
    """
    labels = _equal(values, rows, np.append(inputs, targets))
    if not (both := _pairs(labels)):
        return labels
    if not len(inputs):
        return np.arange(len(rows))
    only_inputs, only_targets = (_pairs(_equal(values, rows, columns)) - both for columns in (inputs, targets))
    neither = len(rows) * (len(rows) - 1) // 2 - both - only_inputs - only_targets
    # If inputs told nothing of targets, `only_inputs * only_targets / neither` pairs would be equal in both.
    return np.arange(len(rows)) if _MOST_ODDS * only_inputs * only_targets > both * neither else labels


def _pairs(labels: IntArray) -> int:
    """How many pairs of rows share a label."""
    counts = np.bincount(labels)
    return int(counts @ (counts - 1)) // 2


def _equal(values: FloatArray, rows: IntArray, columns: IntArray) -> IntArray:
    """A label per row, the same for rows that are equal in these columns. The last column should vary most."""
    _, labels, counts = np.unique(values[rows, columns[-1]], return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[labels] > 1)
    if not suspects.size:
        return labels
    weights = np.random.default_rng(0).integers(1 << 63, size=len(columns), dtype=np.uint64) * np.uint64(2) + 1
    hashes = []
    for part in np.array_split(suspects, min(len(suspects), 1 + len(suspects) * len(columns) // _HASHED_CELLS)):
        block = values[np.ix_(rows[part], columns)] + 0.0  # makes -0.0 and 0.0 one value
        block[np.isnan(block)] = np.nan
        bits = block.view(np.uint64)
        for _ in range(2):
            bits ^= bits >> np.uint64(32)
            bits *= weights
        hashes.append(bits.sum(axis=1))
    labels[suspects] = len(counts) + np.unique(np.concatenate(hashes), return_inverse=True)[1]
    return labels


def ranks_of(values: FloatArray | IntArray) -> IntArray:
    """Each value's place among the distinct ones. Units are small whole numbers, which need no sorting."""
    if values.dtype.kind == "i" and 0 <= values.min() <= values.max() < 8 * len(values):
        whole = values.astype(np.int64, copy=False)
        return np.asarray(np.cumsum(np.bincount(whole) > 0)[whole] - 1)
    return np.unique(values, return_inverse=True)[1]


def joined(first: IntArray, second: IntArray) -> IntArray:
    """Labels under which rows go together whenever either labelling puts them together."""
    labels = np.arange(len(first))
    while True:
        before = labels
        for side in first, second:
            lowest = np.full(side.max() + 1, len(labels))
            np.minimum.at(lowest, side, labels)
            labels = lowest[side]
        labels = labels[labels]
        if np.array_equal(labels, before):
            return labels


def numbered(labels: IntArray, rng: np.random.Generator | None) -> IntArray:
    """The units numbered from 0 in the order in which splits take them: at random, or else as they first appear."""
    places = np.arange(len(labels))
    first = np.full(labels.max() + 1, len(labels))
    np.minimum.at(first, labels, places)
    opened = np.cumsum(first[labels] == places)
    by_appearance: IntArray = opened[first[labels]] - 1
    return by_appearance if rng is None else rng.permutation(opened[-1])[by_appearance]


def last_share(units: IntArray, share: float) -> BoolArray:
    """The rows of the last units, as near to this share of all rows as leaves a unit on either side."""
    ranks = ranks_of(units)
    before = np.cumsum(np.bincount(ranks))[:-1]
    return np.asarray(ranks > np.argmin(np.abs(before - (1 - share) * len(units))))


def folds(units: IntArray, count: int, ordered: bool) -> list[tuple[IntArray, IntArray]]:
    """Positions to learn from and to validate on, fold by fold. In time order, a fold learns from earlier rows."""
    ranks = ranks_of(units)
    distinct = ranks.max() + 1
    # In time order the first two parts are only learned from, so that no fold has to do with very few rows.
    parts = min(count + 2 * ordered, distinct)
    part = ranks * parts // distinct
    return [
        (np.flatnonzero(part < fold if ordered else part != fold), np.flatnonzero(part == fold))
        for fold in range(max(1, parts - count) if ordered else 0, parts)
    ]
