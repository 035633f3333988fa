"""Values so far from the rest of their column that they are probably mistakes."""

from collections.abc import Iterator

import numpy as np

from .sheet import Numbers

_FEWEST_ROWS = 10
_GAP_IN_RANGES = 5
_SCREENED_ROWS = 32


def wild_values(values: Numbers, lowest: Numbers, highest: Numbers) -> Iterator[tuple[int, float, int, float, float]]:
    """For each column that has wild values: its position, the wildest, how many, and the range of the others.

    They are among its outer 5%, and set off from the others by a gap of over five times their range.
    """
    if len(values) < _FEWEST_ROWS:
        return
    # A few rows clear most columns, which then need no sorting.
    sample = np.sort(values[:: max(1, len(values) // _SCREENED_ROWS)], axis=0)
    low, high = sample[len(sample) // 8], sample[-1 - len(sample) // 8]
    reach = _GAP_IN_RANGES * (high - low)
    cleared = ((highest <= high + reach) & (lowest >= low - reach)) | ((lowest == 0) & (highest == 1))
    for position in np.flatnonzero(~cleared).tolist():
        column = np.sort(values[:, position])
        column = column[np.isfinite(column)]
        if len(column) >= _FEWEST_ROWS:
            above, below = _set_off(column), _set_off(-column[::-1])
            if above or below:
                wildest = column[-1] if above else column[0]
                yield position, wildest, above + below, column[below], column[-1 - above]


def _set_off(ascending: Numbers) -> int:
    """How many of the highest values lie beyond a wide gap."""
    tail = max(1, len(ascending) // 20)
    top = ascending[-tail - 1 :]
    ranges = top[:-1] - ascending[tail]
    wide = np.flatnonzero((np.diff(top) > _GAP_IN_RANGES * ranges) & (ranges > 0))
    return tail - int(wide[0]) if len(wide) else 0
