"""Pareto dominance over rows of objectives, all minimised."""

import numpy as np

from optnet import FloatArray, IntArray

from ..compiled import inlined, kernel


@kernel
def undominated(objectives: FloatArray, settled: int) -> IntArray:
    """The rows that no other row beats or earlier row equals, in order. The first `settled` are a front already."""
    front = np.empty(len(objectives), np.int64)
    size = 0
    for row in range(len(objectives)):
        if row >= settled:
            if _is_covered(objectives, row, front, size):
                continue
            survivors = 0
            for member in range(size):
                if not _covers(objectives, row, front[member]):
                    front[survivors] = front[member]
                    survivors += 1
            size = survivors
        front[size] = row
        size += 1
    return front[:size]


@inlined
def _is_covered(objectives: FloatArray, row: int, front: IntArray, size: int) -> bool:
    member = size - 1
    while member >= 0 and not _covers(objectives, front[member], row):
        member -= 1
    return member >= 0


@inlined
def _covers(objectives: FloatArray, row: int, other: int) -> bool:
    covers = True
    for column in range(objectives.shape[1]):
        covers &= objectives[row, column] <= objectives[other, column]
    return covers


def spread_out(objectives: FloatArray, count: int) -> IntArray:
    """About `count` rows of a front, at even distances along each objective and with its extremes."""
    chosen = []
    for column in objectives.T:
        order = np.argsort(column, kind="stable")
        finite = np.nan_to_num(column[order], posinf=1e300, neginf=-1e300)
        marks = np.linspace(finite[0], finite[-1], max(2, count // objectives.shape[1]))
        chosen.append(order[np.searchsorted(finite, marks)])
    return np.unique(np.concatenate(chosen))
