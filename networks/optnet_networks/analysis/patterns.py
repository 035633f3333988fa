"""Rules that every measured row keeps, and which proposals should keep too."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from optnet import FloatArray, IntArray
from optnet_nodes.tables import Table

from .constraints import Constraint

_MOST_LEVELS = 20
_ROWS_PER_LEVEL = 4
_EXACT = 1e-9
_MOST_GAPS = 0.2
_FEWEST_MIXES = 12


def levels_of(cells: FloatArray) -> FloatArray | None:
    """The values of a column that was set to a few, each many times, as in a designed experiment."""
    values = np.unique(cells[~np.isnan(cells)])
    return values if len(values) <= min(_MOST_LEVELS, len(cells) / _ROWS_PER_LEVEL) else None


def row_labels(values: FloatArray) -> IntArray:
    """A number per row, the same for equal rows."""
    return np.unique(np.nan_to_num(values, nan=np.inf), axis=0, return_inverse=True)[1].ravel()


def measured_steps(table: Table, names: Sequence[str]) -> dict[str, tuple[float, ...]]:
    """The columns between whose values nothing is known: those with two, and those that follow from another."""
    columns = {name: table.values[:, table.index(name)] for name in names}
    levels = {name: found for name in names if (found := levels_of(columns[name])) is not None and len(found) > 1}
    codes = {name: np.searchsorted(found, columns[name]) for name, found in levels.items()}
    stepped = {name for name, found in levels.items() if len(found) == 2}
    runs = 1 + row_labels(np.column_stack(list(columns.values()))).max() if len(levels) > 1 else 0
    for first, second in combinations(levels, 2):
        pairs = np.count_nonzero(np.bincount(codes[first] * (_MOST_LEVELS + 1) + codes[second]))
        # Where each value belongs to one repeated run, any two columns go together.
        if pairs == max(len(levels[first]), len(levels[second])) < runs:
            stepped |= {first, second}
    return {name: tuple(levels[name].tolist()) for name in names if name in stepped}


def linear_relations(table: Table, names: Sequence[str]) -> list[Constraint]:
    """The equations that hold in every row, such as a mixture's total, each on as few columns as come first."""
    columns = {name: table.values[:, table.index(name)] for name in names}
    names = [name for name, cells in columns.items() if np.ptp(cells) > 0]  # a gap makes this false
    if len(names) < 2:
        return []
    values = np.unique(np.column_stack([columns[name] for name in names]), axis=0)
    if len(values) < 2 * len(names) + 2:
        return []
    spread = values.std(axis=0)
    # The triangular factor has the columns' geometry in far fewer rows.
    compact = np.asarray(np.linalg.qr((values - values.mean(axis=0)) / spread / np.sqrt(len(values)), mode="r"))
    if np.linalg.svd(compact, compute_uv=False)[-1] > _EXACT:
        return []
    independent: list[int] = []
    relations = []
    for j in range(len(names)):
        factors = np.linalg.lstsq(compact[:, independent], compact[:, j])[0]
        if np.linalg.norm(compact[:, independent] @ factors - compact[:, j]) > _EXACT:
            independent.append(j)
            continue
        weights = {
            other: _rounded(-factor * spread[j] / spread[other])
            for other, factor in zip(independent, factors, strict=True)
            if abs(factor) > 1e3 * _EXACT
        } | {j: 1.0}
        terms = values[:, list(weights)] * list(weights.values())
        total = round(float(terms.sum(axis=1).mean()), 9 - int(np.log10(np.abs(terms).max())))
        relations.append(
            Constraint(weights={names[k]: w for k, w in weights.items()}, low=total + 0.0, high=total + 0.0)
        )
    return relations


def mixture(table: Table, names: Sequence[str]) -> list[str]:
    """The columns that add up to about the same total in every row, and each of which helps to keep it; or none."""
    columns = {name: table.values[:, table.index(name)] for name in sorted(names)}
    names = [name for name, cells in columns.items() if not (cells < 0).any() and np.isnan(cells).mean() < _MOST_GAPS]
    values = np.array([columns[name] for name in names]).reshape(len(names), len(table.values))
    values = values[:, ~np.isnan(values).any(axis=0)]
    if len(names) < 2 or values.shape[1] < _FEWEST_MIXES:
        return []
    covariance, parts = np.cov(values), np.ones(len(names), bool)
    while True:
        own, shared = covariance.diagonal()[parts], (covariance @ parts)[parts]
        total = shared.sum()
        without = total - 2 * shared + own
        if without.min() >= total or len(own) == 1:
            break
        parts[np.flatnonzero(parts)[without.argmin()]] = False
    # An output may well fall as some inputs rise. Unless the total is exact, those must give way to each other too.
    give_way = (total < 0.2 * own.sum()) & (without < 0.6 * (own.sum() - own)) & (without > 1.2 * total)
    return [names[j] for j in np.flatnonzero(parts)[give_way | (total < 1e-3 * own)]]


def _rounded(value: float) -> float:
    return float(f"{value:.9g}")
