"""Newton steps in which some weights must keep their signs."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from optnet import FloatArray, IntArray

from ..compiled import lean

_PASSES = 3


class _Step(NamedTuple):
    """A step in the making. `free` begins with the positions of the weights that have not stopped at zero."""

    change: FloatArray
    free: IntArray
    downhill: FloatArray
    """Minus the gradient, once the stopped weights have moved."""


def bounded_step(
    curvature: FloatArray, diagonal: FloatArray, gradient: FloatArray, weights: FloatArray, signs: FloatArray
) -> FloatArray | None:
    """The Newton step with `diagonal` added to the curvature, unless rounding has left that indefinite.

    A weight that would change its sign stops at zero, and the rest make up for it.
    """
    free = ((weights != 0) | (signs * gradient <= 0)).nonzero()[0]
    step, count = _Step(np.zeros(len(weights)), free, -gradient), len(free)
    for _ in range(_PASSES):
        block = _block(curvature, diagonal, free[:count])
        _, solution, failed = lapack.dposv(block, step.downhill[free[:count]], 1, 1, 1)  # lower, and in place
        if failed:
            return None
        count = _stop_at_zero(step, solution, curvature, weights, signs)
        if count == len(solution):
            break
    return step.change


def inverse_diagonal(curvature: FloatArray, diagonal: FloatArray, free: IntArray) -> FloatArray | None:
    """The diagonal of the inverse of the free weights' block with `diagonal` added, unless that is indefinite."""
    factor, failed = lapack.dpotrf(_block(curvature, diagonal, free), lower=1, overwrite_a=1)
    if failed:
        return None
    inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].T
    return np.asarray(np.vecdot(inverse, inverse))


def _block(curvature: FloatArray, diagonal: FloatArray, free: IntArray) -> FloatArray:
    """In Fortran's order, and with only the lower triangle filled."""
    block = np.empty((len(free), len(free)))
    _gather(block, curvature, diagonal, free)
    return block.T


@lean
def _gather(block: FloatArray, curvature: FloatArray, diagonal: FloatArray, free: IntArray) -> None:
    for row in range(len(free)):
        for column in range(row, len(free)):
            block[row, np.uint64(column)] = curvature[free[row], np.uint64(free[np.uint64(column)])]
        block[row, row] += diagonal[free[row]]


@lean
def _stop_at_zero(
    step: _Step, solution: FloatArray, curvature: FloatArray, weights: FloatArray, signs: FloatArray
) -> int:
    """Take the solution for the free weights, stop those that cross zero, and count those that stay free."""
    count = 0
    for position in range(len(solution)):
        weight = step.free[position]
        if signs[weight] * (weights[weight] + solution[position]) >= 0:
            step.change[weight], step.free[count] = solution[position], weight
            count += 1
        else:
            step.change[weight] = -weights[weight]
            for other in range(len(weights)):
                step.downhill[other] += weights[weight] * curvature[weight, other]
    return count
