"""The two passes over a table. Both go tile by tile, which suits a table stored by rows or by columns alike."""

import numpy as np

from optnet import FloatArray, IntArray

from ..compiled import kernel, lean

_TILE_ROWS = 128


@lean
def add_moments(values: FloatArray, rows: IntArray, columns: IntArray, moments: FloatArray) -> None:
    """Per column, gaps aside: its first value, and the number, sum and sum of squares of its distances from that."""
    width = len(columns)
    first, count, total, squares = moments[0], moments[1], moments[2], moments[3]
    for place in range(width):
        for row in rows:
            if not np.isnan(values[row, columns[place]]):
                first[place] = values[row, columns[place]]
                break
    for start in range(0, len(rows), _TILE_ROWS):
        tile = rows[start : start + _TILE_ROWS]
        for place in range(width):
            column, origin = np.uint64(columns[place]), first[place]
            seen, part, part_squares = 0, 0.0, 0.0
            for row in tile:
                value = values[np.uint64(row), column]
                if not np.isnan(value):
                    seen += 1
                    part += value - origin
                    part_squares += (value - origin) ** 2
            count[place] += seen
            total[place] += part
            squares[place] += part_squares


@kernel
def standardize(
    values: FloatArray, rows: IntArray, columns: IntArray, center: FloatArray, scale: FloatArray, out: FloatArray
) -> int:
    """Fill `out`, with 0 for a gap. Returns the place of a column that holds an infinite value, or else -1."""
    infinite = -1
    for start in range(0, len(rows), _TILE_ROWS):
        for place in range(len(columns)):
            column, origin, factor = np.uint64(columns[place]), center[place], 1 / scale[place]
            is_infinite = False
            for at in range(np.uint64(start), np.uint64(min(start + _TILE_ROWS, len(rows)))):
                value = (values[np.uint64(rows[at]), column] - origin) * factor
                is_infinite |= abs(value) == np.inf
                out[at, place] = 0.0 if np.isnan(value) else value
            infinite = place if is_infinite else infinite
    return infinite
