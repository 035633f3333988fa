"""The kernel that finds where a step should go."""

from typing import NamedTuple

from optnet import BoolArray, FloatArray, IntArray
from optnet_nodes.compiled import lean

FEWEST_ROWS = 3
"""On either side of a step."""


class Sorted(NamedTuple):
    """Per column, the rows by rising value, and those values."""

    rows: IntArray
    cells: FloatArray


@lean
def best_thresholds(
    columns: Sorted, inside: BoolArray, residuals: FloatArray, gains: FloatArray, thresholds: FloatArray
) -> None:
    """By region of `inside` and column, fill in the threshold that a tree would take, and its gain if above 0."""
    for region in range(len(inside)):
        count, total = 0, 0.0
        for row in range(len(residuals)):
            count += inside[region, row]
            total += inside[region, row] * residuals[row]
        for column in range(len(columns.rows)):
            below, excess, previous = 0, 0.0, 0.0
            for place in range(len(residuals)):
                row, cell = columns.rows[column, place], columns.cells[column, place]
                if not inside[region, row]:
                    continue
                if cell > previous and FEWEST_ROWS <= below <= count - FEWEST_ROWS:
                    gain = excess**2 * count / (below * (count - below))
                    if gain > gains[region, column]:
                        gains[region, column], thresholds[region, column] = gain, (previous + cell) / 2
                below, excess, previous = below + 1, excess + residuals[row] - total / count, cell
