"""Forward selection by Gram-Schmidt, from the inner products of only the terms that it takes."""

from typing import NamedTuple

import numpy as np

from optnet import BoolArray, FloatArray

from ..compiled import lean
from .gram_kernels import COLLINEAR


class Path(NamedTuple):
    """What the terms taken leave of each term's variance and inner products with the targets, and what they explain."""

    variances: FloatArray
    cross: FloatArray
    explained: FloatArray
    target_weights: FloatArray
    discounts: FloatArray
    required: BoolArray


@lean
def next_term(path: Path) -> int:
    """A required term that adds anything, or else the term that adds most for its price, or else -1."""
    best, most = -1, 0.0
    for term in range(len(path.variances)):
        if path.variances[term] > COLLINEAR:
            if path.required[term]:
                return term
            gain = 0.0
            for target in range(len(path.explained)):
                gain += path.cross[term, target] ** 2 * path.target_weights[target] / path.variances[term]
            gain *= path.discounts[term]
            if gain > most:
                best, most = term, gain
    return best


@lean
def take_term(path: Path, basis: FloatArray, rank: int, term: int) -> None:
    """Turn `basis[rank]` from the term's inner products into those of its part that the earlier rows leave."""
    direction, length = basis[rank], np.sqrt(path.variances[term])
    for row in range(rank):
        overlap = basis[row, term]
        for other in range(len(direction)):
            direction[other] -= overlap * basis[row, other]
    for other in range(len(direction)):
        direction[other] /= length
        path.variances[other] -= direction[other] ** 2
    path.variances[term] = 0
    for target in range(len(path.explained)):
        projection = path.cross[term, target] / length
        path.explained[target] += projection**2
        for other in range(len(direction)):
            path.cross[other, target] -= projection * direction[other]
