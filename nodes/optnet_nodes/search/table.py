"""The bounded table that spares a search from paying twice for any of its last million candidates."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from optnet import FloatArray, IntArray

from ..compiled import inlined, kernel
from .spaces import Rows

REMEMBERED = 1_000_000
Keys = NDArray[np.uint64]
"""64-bit hashes that stand for candidates. They are never 0, which marks an empty slot."""


class ScoreTable:
    """Two hash tables: when the recent one is full it becomes the older, and the older is forgotten.

    `figures` has a row per slot of the recent table: the score, then any objectives.
    """

    def __init__(self, remembered: int = REMEMBERED) -> None:
        self.remembered = remembered
        self._count = 0
        self._keys, self.figures = _empty(4096, 1)
        self._older = _empty(1, 1)

    def claim(self, keys: Keys) -> tuple[IntArray, IntArray]:
        """Each key's slot, and the positions of the keys met for the first time, whose figures are infinite."""
        if self._count >= self.remembered:
            self._older = self._keys, self.figures
            self._keys, self.figures = _empty(*self.figures.shape)
            self._count = 0
        if 5 * (self._count + len(keys)) > 3 * len(self._keys):
            known = self._keys, self.figures
            self._keys, self.figures = _empty(2 << (self._count + len(keys)).bit_length(), self.figures.shape[1])
            _claim(known[0][known[0] != 0], self._keys, self.figures, *known)
        slots, fresh, added = _claim(keys, self._keys, self.figures, *self._older)
        self._count += added
        return slots, fresh

    def holds(self, keys: Keys) -> NDArray[np.bool_]:
        """Which keys have been met."""
        return _holds(keys, self._keys) | _holds(keys, self._older[0])

    def widen(self, objectives: int) -> None:
        """Make room for this many objectives beside each score."""
        self.figures = _widened(self.figures, objectives)
        self._older = self._older[0], _widened(self._older[1], objectives)


def keys_of(rows: Rows) -> Keys:
    """Hash candidates."""
    rows = np.require(rows, requirements=["C", "W"])
    if rows.dtype == np.bool_:
        return _hash_bits(rows.view(np.uint8), _salts(rows.shape[1]))
    return _hash_words(rows.view(np.uint64), _salts(rows.shape[1]))


def keys_of_flips(around: Rows, positions: IntArray) -> Keys:
    """What `keys_of` gives for the rows that these flips stand for, without spelling them out."""
    salts = _salts(len(around))
    keys: Keys = salts[positions[:, 0]] ^ salts[positions[:, 1]] ^ keys_of(around[None])
    return keys


@lru_cache(maxsize=64)
def _salts(size: int) -> Keys:
    """A fixed even number per position, and a last 0 for the position -1. Keys begin at 1, and so stay odd."""
    return np.append(np.random.PCG64(0).random_raw(size) << np.uint64(1), np.uint64(0))


def _empty(slots: int, width: int) -> tuple[Keys, FloatArray]:
    return np.zeros(slots, np.uint64), np.empty((slots, width))


def _widened(scores: FloatArray, objectives: int) -> FloatArray:
    figures = np.full((len(scores), 1 + objectives), np.inf)
    figures[:, :1] = scores
    return figures


@kernel
def _hash_bits(rows: NDArray[np.uint8], salts: Keys) -> Keys:
    keys = np.empty(len(rows), np.uint64)
    for row in range(len(rows)):
        key = np.uint64(1)
        for at in range(rows.shape[1]):
            key ^= salts[at] & (np.uint64(0) - np.uint64(rows[row, at]))
        keys[row] = key
    return keys


@kernel
def _hash_words(rows: Keys, salts: Keys) -> Keys:
    keys = np.empty(len(rows), np.uint64)
    for row in range(len(rows)):
        key = np.uint64(0)
        for at in range(rows.shape[1]):
            # The finaliser of SplitMix64, in which every bit of a word reaches every bit of the key.
            word = rows[row, at] ^ salts[at]
            word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            key += word ^ (word >> np.uint64(31))
        keys[row] = key | np.uint64(1)
    return keys


@inlined
def _slot(table: Keys, key: np.uint64) -> int:
    """Where the key is, or else the empty slot where it belongs."""
    last = len(table) - 1
    slot = np.int64(key >> np.uint64(1)) & last
    while table[slot] != key and table[slot] != 0:
        slot = (slot + 1) & last
    return int(slot)


@kernel
def _holds(keys: Keys, table: Keys) -> NDArray[np.bool_]:
    held = np.empty(len(keys), np.bool_)
    for position in range(len(keys)):
        held[position] = table[_slot(table, keys[position])] != 0
    return held


@kernel
def _claim(
    keys: Keys, table: Keys, figures: FloatArray, older: Keys, older_figures: FloatArray
) -> tuple[IntArray, IntArray, int]:
    slots = np.empty(len(keys), np.int64)
    fresh = np.empty(len(keys), np.int64)
    fresh_count = added = 0
    for position in range(len(keys)):
        key = keys[position]
        slot = slots[position] = _slot(table, key)
        if table[slot] == key:
            continue
        table[slot] = key
        added += 1
        older_slot = _slot(older, key)
        is_known = older[older_slot] == key
        for column in range(figures.shape[1]):
            figures[slot, column] = older_figures[older_slot, column] if is_known else np.inf
        fresh[fresh_count] = position
        fresh_count += not is_known
    return slots, fresh[:fresh_count], added
