"""From a table's columns to a matrix of standardized numbers, by rules learned on the training rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from optnet import BoolArray, FloatArray, InputError, IntArray, Message

from ..tables import Table

MAX_LEVELS = 200
GAP = ""
"""The level of an empty cell in a text column."""
_BLOCK_CELLS = 1 << 16


class Encoding(Message):
    """A number becomes one column and a text one column per level, each as `(value - center) / scale`.

    A gap in a number, and a level that is new or was seen only once, become 0: the training rows' mean.
    """

    features: tuple[str, ...]
    levels: dict[str, tuple[str, ...]] = {}
    center: FloatArray
    scale: FloatArray
    varies: BoolArray
    """Per encoded column, whether the training rows differ in it."""

    @classmethod
    def learn(cls, table: Table, features: Sequence[str], rows: IntArray) -> Self:
        """Learn from these rows alone."""
        levels = {name: _common_levels(table, name, rows) for name in features if name in table.levels}
        width = len(features) + sum(_width(found) - 1 for found in levels.values())
        raw = cls(features=tuple(features), levels=levels, center=np.zeros(width), scale=np.ones(width), varies=[])
        center, spread = _moments(raw._raw_blocks(table, rows), width)
        if not np.isfinite(spread).all():
            name = raw.features[raw.owners[np.argmin(np.isfinite(spread))]]
            raise InputError(f"the column {name!r} holds an infinite value, or one too large to square")
        return raw.replace(center=center, scale=np.where(spread > 0, spread, 1.0), varies=spread > 0)

    @cached_property
    def owners(self) -> IntArray:
        """For each encoded column, the position of its feature."""
        widths = [_width(self.levels[name]) if name in self.levels else 1 for name in self.features]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each encoded column: the feature's, or `feature=level`."""
        names: list[str] = []
        for name in self.features:
            if name in self.levels:
                names += [f"{name}={level or '(empty)'}" for level in _indicated(self.levels[name])]
            else:
                names.append(name)
        return tuple(names)

    def only(self, features: Sequence[str]) -> Self:
        """The encoding of some of the features, which keep their order."""
        wanted = set(features)
        kept = np.array([name in wanted for name in self.features], bool)[self.owners]
        return self.replace(
            features=tuple(name for name in self.features if name in wanted),
            levels={name: levels for name, levels in self.levels.items() if name in wanted},
            center=self.center[kept],
            scale=self.scale[kept],
            varies=self.varies[kept],
        )

    def encode(self, table: Table, rows: IntArray | None = None) -> FloatArray:
        """The matrix for a table, or for some of its rows. Columns are matched by name."""
        rows = np.arange(len(table.values)) if rows is None else rows
        encoded = np.empty((len(rows), len(self.center)))
        start = 0
        for block in self._raw_blocks(table, rows):
            block -= self.center
            part = np.divide(block, self.scale, out=encoded[start : start + len(block)])
            start += len(block)
            if not np.isfinite(part.sum()):
                if (infinite := np.isinf(part).any(axis=0)).any():
                    name = self.features[self.owners[np.argmax(infinite)]]
                    raise InputError(f"the column {name!r} holds an infinite value")
                part[np.isnan(part)] = 0.0
        return encoded

    def _raw_blocks(self, table: Table, rows: IntArray) -> Iterator[FloatArray]:
        """Copies of the rows in blocks that fit the cache, with levels as indicators and NaN for what is unknown."""
        sources = positions(table, self.features)
        for name, source in zip(self.features, sources, strict=True) if table.levels else ():
            if table.names[source] in table.levels and name not in self.levels:
                raise InputError(f"the column {name!r} holds text, but the model learned it as numbers")
        texts = [
            (np.flatnonzero(self.owners == feature), _level_numbers(table, sources[feature], self.levels[name]))
            for feature, name in enumerate(self.features)
            if name in self.levels
        ]
        columns = sources[self.owners]
        step = max(64, _BLOCK_CELLS // max(1, len(columns)))
        for start in range(0, len(rows), step):
            chosen = rows[start : start + step]
            block = table.values[np.ix_(chosen, columns)]
            for places, numbers in texts:
                level = numbers[chosen, None]
                block[:, places] = np.where(level < 0, np.nan, level == np.arange(len(places)))
            yield block


def positions(table: Table, names: Sequence[str]) -> IntArray:
    """Where the table has each of these columns."""
    exact = {name: position for position, name in enumerate(table.names)}
    return np.array([exact[name] if name in exact else table.index(name) for name in names], np.int64)


def _indicated(levels: tuple[str, ...]) -> tuple[str, ...]:
    """The levels that get a column: of two, one says it all."""
    return levels if len(levels) > 2 else levels[:1] or (GAP,)


def _width(levels: tuple[str, ...]) -> int:
    return len(_indicated(levels))


def _common_levels(table: Table, name: str, rows: IntArray) -> tuple[str, ...]:
    labels = (*table.levels[name], GAP)
    codes = np.nan_to_num(table.values[rows, table.index(name)], nan=len(labels) - 1).astype(np.int64)
    counts = np.bincount(codes, minlength=len(labels))
    common = sorted(np.flatnonzero(counts > 1), key=lambda code: (-counts[code], labels[code]))
    return tuple(sorted(labels[code] for code in common[:MAX_LEVELS]))


def _level_numbers(table: Table, source: int, levels: tuple[str, ...]) -> IntArray:
    """Per row, its level's position in `levels`, or -1."""
    cells, codes = np.unique(table.values[:, source], return_inverse=True)
    own = table.levels.get(table.names[source])
    # A file in which a text column happens to hold only digits is read as numbers.
    labels = [GAP if np.isnan(cell) else own[int(cell)] if own else f"{cell:.15g}" for cell in cells]
    known = {level: number for number, level in enumerate(levels)}
    loose = {level.casefold().lstrip("0") or level: number for level, number in known.items()}
    return np.array([known.get(label, loose.get(label.casefold(), -1)) for label in labels], np.int64)[codes]


def _moments(blocks: Iterator[FloatArray], width: int) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and standard deviation, gaps aside, summed about its first value so that offsets cancel."""
    first, count, total, squares = np.full(width, np.nan), np.zeros(width), np.zeros(width), np.zeros(width)
    with np.errstate(invalid="ignore", over="ignore"):
        for block in blocks:
            gaps = np.isnan(block)
            if (unset := np.flatnonzero(np.isnan(first))).size:
                first[unset] = block[gaps[:, unset].argmin(axis=0), unset]
            block -= first
            count += len(block)
            if gaps.any():
                block[gaps] = 0.0
                count -= gaps.sum(axis=0)
            total += block.sum(axis=0)
            squares += np.einsum("ij,ij->j", block, block)
        mean = total / np.maximum(count, 1)
        return np.nan_to_num(first) + mean, np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
