"""One accurate least-squares fit, in memory that does not grow with the rows."""

import numpy as np

from optnet import FloatArray

from .design import Design

_SAFE_PIVOT = 1e-6
RANK_TOLERANCE = 1e-9


def solve(design: Design) -> FloatArray:
    """The weights of least squared error that keep to the directions; of several such, the smallest."""
    directions = design.training.directions
    if not directions.any() and design.width < design.count and _well_conditioned(design.gram):
        return np.asarray(np.linalg.solve(design.gram, design.cross), np.float64)
    x, y = reduced(design)
    if not directions.any():
        return np.asarray(np.linalg.lstsq(x, y, rcond=RANK_TOLERANCE)[0], np.float64)
    from scipy.optimize import lsq_linear

    bounds = np.where(directions > 0, 0, -np.inf), np.where(directions < 0, 0, np.inf)
    # A trace of ridge keeps copied columns from cancelling with huge weights.
    x = np.vstack([x / np.sqrt(design.count), 1e-7 * np.eye(design.width)])
    scale = np.sqrt(np.where(design.variance > 0, design.variance, 1))
    y = np.vstack([y / np.sqrt(design.count) / scale, np.zeros((design.width, len(scale)))])
    columns = [np.clip(lsq_linear(x, column, bounds, method="bvls").x, *bounds) for column in y.T]
    return np.column_stack(columns) * scale  # type: ignore[no-any-return]


def _well_conditioned(gram: FloatArray) -> bool:
    """Whether the normal equations, which square the condition number, leave enough digits."""
    try:
        return bool(np.linalg.cholesky(gram).diagonal().min() ** 2 > _SAFE_PIVOT)
    except np.linalg.LinAlgError:
        return False


def reduced(design: Design) -> tuple[FloatArray, FloatArray]:
    """A problem with the same solution and few rows: the triangular factor of the matrix beside the targets."""
    factor = np.empty((0, design.width + design.y.shape[1]))
    for x, y in design.blocks():
        factor = np.vstack([factor, np.hstack([x, y])])
        if len(factor) > factor.shape[1]:
            factor = np.asarray(np.linalg.qr(factor, mode="r"))
    return factor[:, : design.width], factor[:, design.width :]
