"""The two passes over a table. Both go tile by tile, which suits a table stored by rows or by columns alike."""

import numpy as np

from optnet import FloatArray, IntArray

from ..compiled import kernel

_TILE_ROWS = 128


@kernel
def moments(values: FloatArray, rows: IntArray, columns: IntArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and standard deviation, gaps aside, summed about its first value so that offsets cancel."""
    width = len(columns)
    first, count, total, squares = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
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
    for place in range(width):
        mean = total[place] / max(count[place], 1.0)
        variance = squares[place] / max(count[place], 1.0) - mean**2
        first[place] += mean
        squares[place] = 0.0 if variance < 0 else np.sqrt(variance)
    return first, squares


@kernel
def standardize(
    values: FloatArray, rows: IntArray, columns: IntArray, center: FloatArray, scale: FloatArray, out: FloatArray
) -> int:
    """Fill `out`, with 0 for a gap. Returns the place of a column that holds an infinite value, or else -1."""
    infinite = -1
    for start in range(0, len(rows), _TILE_ROWS):
        for place in range(len(columns)):
            column, origin, factor = np.uint64(columns[place]), center[place], 1 / scale[place]
            for at in range(start, min(start + _TILE_ROWS, len(rows))):
                value = (values[np.uint64(rows[np.uint64(at)]), column] - origin) * factor
                if not np.isfinite(value):
                    infinite = infinite if np.isnan(value) else place
                    value = 0.0
                out[np.uint64(at), place] = value
    return infinite
