"""From a table's columns to a matrix of standardized numbers, by rules learned on the training rows."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import compress
from typing import Literal, Self

import numpy as np

from optnet import BoolArray, FloatArray, InputError, IntArray, Message

from ..tables import Kind, Table
from ..tables.names import folded, position_of

MAX_LEVELS = 200
GAP = ""
"""The level of an empty cell in a text column."""


class Encoding(Message):
    """A number becomes one column and a text one column per level, each as `(value - center) / scale`.

    A gap in a number, and a level that is new or was seen only once, become 0: the training rows' mean.
    """

    features: tuple[str, ...]
    levels: dict[str, tuple[str, ...]] = {}
    dates: tuple[str, ...] = ()
    center: FloatArray
    scale: FloatArray
    varies: BoolArray
    """Per encoded column, whether the training rows differ in it."""

    @classmethod
    def learn(cls, table: Table, features: Sequence[str], rows: IntArray) -> Self:
        """Learn from these rows alone."""
        center, spread = _moments(table.values, rows, positions(table, features))
        if not np.isfinite(spread).all():
            name = features[int(np.argmin(np.isfinite(spread)))]
            raise InputError(f"the column {name!r} holds an infinite value, or one too large to square")
        counted = {name: _level_counts(table, name, rows) for name in table.levels if name in features}
        levels = {name: tuple(counts) for name, counts in counted.items()}
        if levels:
            owners = _owners(features, levels)
            center, spread = center[owners], spread[owners]
            for name, counts in counted.items():
                places = owners == features.index(name)
                shares = np.array([counts.get(level, 0) for level in _indicated(levels[name])])
                center[places] = shares = shares / max(1, sum(counts.values()))
                spread[places] = np.sqrt(shares * (1 - shares))
        return cls(
            features=tuple(features),
            levels=levels,
            dates=tuple(name for name in table.dates if name in features),
            center=center,
            scale=np.where(spread > 0, spread, 1.0),
            varies=spread > 0,
        )

    @cached_property
    def owners(self) -> IntArray:
        """For each encoded column, the position of its feature."""
        return _owners(self.features, self.levels)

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

    @property
    def kinds(self) -> dict[str, Kind]:
        """How to read each feature from another file."""
        return {
            name: "text" if name in self.levels else "date" if name in self.dates else "number"
            for name in self.features
        }

    def only(self, features: Sequence[str]) -> Self:
        """The encoding of some of the features, which keep their order."""
        wanted = set(features)
        is_wanted = list(map(wanted.__contains__, self.features))
        kept = np.array(is_wanted, bool)[self.owners]
        return self.replace(
            features=tuple(compress(self.features, is_wanted)),
            levels={name: levels for name, levels in self.levels.items() if name in wanted},
            dates=tuple(name for name in self.dates if name in wanted),
            center=self.center[kept],
            scale=self.scale[kept],
            varies=self.varies[kept],
        )

    def encode(self, table: Table, rows: IntArray | None = None, order: Literal["C", "F"] = "C") -> FloatArray:
        """The matrix for a table, or for some of its rows. Columns are matched by name."""
        from .encoding_kernels import standardize

        rows = np.arange(len(table.values)) if rows is None else _writable(rows)
        sources = positions(table, self.features)
        if not len(self.owners) == len(self.center) == len(self.scale):
            raise InputError("the model is damaged: its encoding does not match its features")
        for name, source in zip(self.features, sources, strict=True) if table.levels else ():
            if table.names[source] in table.levels and name not in self.levels:
                raise InputError(f"the column {name!r} holds text, but the model learned it as numbers")
        encoded = np.empty((len(rows), len(self.center)), order=order)
        if (infinite := standardize(table.values, rows, sources[self.owners], self.center, self.scale, encoded)) >= 0:
            raise InputError(f"the column {self.features[self.owners[infinite]]!r} holds an infinite value")
        for name, levels in self.levels.items():
            feature = self.features.index(name)
            places = slice(*self.owners.searchsorted([feature, feature + 1]))
            center, scale = self.center[places], self.scale[places]
            # A row per level, and a last one of zeros for the unknown.
            by_level = np.vstack([(np.eye(len(levels), len(center)) - center) / scale, np.zeros(len(center))])
            encoded[:, places] = by_level[_level_numbers(table, sources[feature], rows, levels)]
        return encoded


def positions(table: Table, names: Sequence[str]) -> IntArray:
    """Where the table has each of these columns."""
    return _positions(table.names, tuple(names)).copy()


@lru_cache(maxsize=64)
def _positions(columns: tuple[str, ...], names: tuple[str, ...]) -> IntArray:
    exact = dict(zip(columns, range(len(columns)), strict=True))
    return np.array([exact[name] if name in exact else position_of(name, columns) for name in names], np.int64)


def _moments(values: FloatArray, rows: IntArray, columns: IntArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and standard deviation, summed about its first value so that offsets cancel."""
    from .encoding_kernels import add_moments

    first, count, total, squares = moments = np.zeros((4, len(columns)))
    add_moments(values, _writable(rows), columns, moments)
    count = np.maximum(count, 1)
    with np.errstate(invalid="ignore", over="ignore"):  # the caller names such a column
        return first + total / count, np.sqrt(np.maximum(squares / count - np.square(total / count), 0))


def _writable(rows: IntArray) -> IntArray:
    # Numba would compile a kernel once more for a read-only array.
    return np.array(rows, np.int64)


def _indicated(levels: tuple[str, ...]) -> tuple[str, ...]:
    """The levels that get a column: of two, one says it all."""
    return levels if len(levels) > 2 else levels[:1] or (GAP,)


def _owners(features: Sequence[str], levels: dict[str, tuple[str, ...]]) -> IntArray:
    widths = [len(_indicated(levels[name])) if name in levels else 1 for name in features] if levels else 1
    return np.repeat(np.arange(len(features)), widths)


def _codes(table: Table, source: int, rows: IntArray) -> tuple[Sequence[str], IntArray]:
    """A column's labels, and each row's position among them."""
    cells = table.values[rows, source]
    if own := table.levels.get(table.names[source]):
        return (*own, GAP), np.where(np.isnan(cells), len(own), cells).astype(np.int64)
    # A table in which a text column happens to hold only digits has it as numbers.
    numbers, codes = np.unique(cells, return_inverse=True)
    return [GAP if np.isnan(number) else f"{number:.15g}" for number in numbers], codes


def _level_counts(table: Table, name: str, rows: IntArray) -> dict[str, int]:
    """The commonest levels among those that repeat, in alphabetical order."""
    labels, codes = _codes(table, table.index(name), rows)
    counts = np.bincount(codes)
    common = sorted(np.flatnonzero(counts > 1).tolist(), key=lambda code: (-counts[code], labels[code]))
    return dict(sorted((labels[code], int(counts[code])) for code in common[:MAX_LEVELS]))


def _level_numbers(table: Table, source: int, rows: IntArray, levels: tuple[str, ...]) -> IntArray:
    """Per row, its level's position in `levels`, or -1."""
    labels, codes = _codes(table, source, rows)
    exact = {level: number for number, level in enumerate(levels)}
    loose = {_loosely(level): number for level, number in exact.items()}
    numbers = [exact[label] if label in exact else loose.get(_loosely(label), -1) for label in labels]
    return np.array(numbers, np.int64)[codes]


def _loosely(level: str) -> str:
    return folded(level).lstrip("0") or level[:1]
