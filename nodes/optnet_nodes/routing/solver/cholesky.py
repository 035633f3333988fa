"""A Cholesky factor that follows an active set. It is upper triangular, in the leading `size` rows and columns."""

import math

import numpy as np

from optnet import FloatArray

from ...compiled import inner

_RIDGE = 1e-13


@inner
def dot(left: FloatArray, right: FloatArray, start: int, end: int) -> float:
    """Over `start:end`. A slice is slow to compile, and a signed index keeps a loop from being vectorized."""
    total = 0.0
    for index in range(np.uint64(start), np.uint64(end)):
        total += left[index] * right[index]
    return total


@inner
def add_scaled(target: FloatArray, scale: float, source: FloatArray, start: int, end: int) -> None:
    for index in range(np.uint64(start), np.uint64(end)):
        target[index] += scale * source[index]


@inner
def factorize(matrix: FloatArray, size: int, dependent: FloatArray) -> None:
    """Factorize in place. A row that depends on those above gets a tiny pivot, which `dependent` notes."""
    for row in range(size):
        ridge = _RIDGE * matrix[row, row] + 1e-150
        for above in range(row):
            if matrix[above, row] != 0:
                add_scaled(matrix[row], -matrix[above, row], matrix[above], row, size)
        dependent[row] = ridge if matrix[row, row] < ridge else 0.0
        matrix[row, row] = math.sqrt(ridge if dependent[row] else matrix[row, row])
        scale = 0.0 if dependent[row] else 1 / matrix[row, row]
        for column in range(row + 1, size):
            matrix[row, column] *= scale


@inner
def solve(factor: FloatArray, size: int, vector: FloatArray) -> None:
    """Replace `vector` with the solution of the system that has it on the right."""
    for row in range(size):
        vector[row] /= factor[row, row]
        add_scaled(vector, -vector[row], factor[row], row + 1, size)
    for row in range(size - 1, -1, -1):
        vector[row] = (vector[row] - dot(factor[row], vector, row + 1, size)) / factor[row, row]


@inner
def add_outer(factor: FloatArray, size: int, vector: FloatArray) -> None:
    """Add the outer product of `vector`, which is overwritten, to the matrix."""
    for row in range(size):
        if vector[row] == 0:
            continue
        length = math.sqrt(factor[row, row] * factor[row, row] + vector[row] * vector[row])
        cosine, sine = factor[row, row] / length, vector[row] / length
        for index in range(np.uint64(row), np.uint64(size)):
            above, below = factor[row, index], vector[index]
            factor[row, index], vector[index] = cosine * above + sine * below, cosine * below - sine * above


@inner
def remove(factor: FloatArray, size: int, gone: int, scratch: FloatArray) -> None:
    """Make row and column `gone` those of the identity."""
    for other in range(size):
        scratch[other] = factor[gone, other] if other > gone else 0.0
        factor[gone, other] = factor[other, gone] = 0.0
    factor[gone, gone] = 1.0
    add_outer(factor, size, scratch)
