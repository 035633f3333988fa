"""Least squares for many subsets from one Gram matrix: by Cholesky factors, or for neighbours by sweeping."""

from typing import NamedTuple

import numpy as np

from optnet import BoolArray, FloatArray, IntArray

from ..compiled import inner, kernel, lean

COLLINEAR = 1e-12
"""A term adds nothing when the others leave less than this of its variance."""


class Terms(NamedTuple):
    """The terms that a batch uses, the commonest first: their `columns` in the masks and `places` in `gram`."""

    columns: IntArray
    places: IntArray
    gram: FloatArray
    cross: FloatArray
    directions: IntArray


class Held(NamedTuple):
    """Validation rows: `x` has a row per column of the masks, and `y` one per target. `residuals` is work space."""

    x: FloatArray
    y: FloatArray
    residuals: FloatArray


class Factor(NamedTuple):
    """The Cholesky factor of the independent `terms`, and the targets in its basis.

    `triangles` holds the factor and its transpose, so that both are read along rows, with reciprocals on the diagonal.
    """

    terms: IntArray
    triangles: FloatArray
    projections: FloatArray
    weights: FloatArray
    wanted: IntArray
    """Room for a subset's terms, collinear ones included, and one more."""


class Fits(NamedTuple):
    """Per subset: its rank, its least pivot and, per target, the variance explained and the held rows' error."""

    ranks: IntArray
    pivots: FloatArray
    explained: FloatArray
    absolute: FloatArray


@inner
def _append(terms: Terms, factor: Factor, rank: int, term: int) -> int:
    """Extend the factor by a term, unless it is collinear with those before. Returns the new rank."""
    triangles, products = factor.triangles, terms.gram[terms.places[term]]
    if rank == len(triangles):
        return rank
    new = triangles[rank]
    for row in range(rank):
        new[row] = products[np.uint64(terms.places[np.uint64(factor.terms[row])])]
    variance = pivot = products[terms.places[term]]
    for row in range(rank):
        entry = new[row] * triangles[row, row]
        new[row] = triangles[row, rank] = entry
        pivot -= entry * entry
        for later in range(np.uint64(row + 1), np.uint64(rank)):
            new[later] -= entry * triangles[row, later]
    if pivot <= COLLINEAR * max(1.0, variance):
        return rank
    new[rank] = 1 / np.sqrt(pivot)
    for target in range(len(factor.projections)):
        entry = terms.cross[term, target]
        for row in range(rank):
            entry -= new[row] * factor.projections[target, row]
        factor.projections[target, rank] = entry * new[rank]
    factor.terms[rank] = term
    return rank + 1


@inner
def _solve(factor: Factor, rank: int) -> None:
    weights = factor.weights
    for target in range(len(weights)):
        for row in range(rank):
            weights[target, row] = factor.projections[target, row]
        for row in range(rank - 1, -1, -1):
            weight = weights[target, row] * factor.triangles[row, row]
            weights[target, row] = weight
            for column in range(row):
                weights[target, column] -= weight * factor.triangles[row, column]


@inner
def _keep_directions(terms: Terms, factor: Factor, rank: int) -> int:
    """Drop terms whose weights have the wrong sign, the worst first. Returns the new rank."""
    weights = factor.weights
    while True:
        worst, wrongest = -1, 0.0
        for row in range(rank):
            for target in range(len(weights)):
                signed = terms.directions[factor.terms[row]] * weights[target, row]
                if signed < wrongest:
                    worst, wrongest = row, signed
        if worst < 0:
            return rank
        before, rank = rank, worst
        for row in range(worst + 1, before):
            rank = _append(terms, factor, rank, factor.terms[row])
        _solve(factor, rank)


@inner
def _absolute_error(terms: Terms, factor: Factor, rank: int, held: Held, target: int) -> float:
    residuals, measured = held.residuals, held.y[target]
    for at in range(len(residuals)):
        residuals[at] = measured[at]
    for row in range(rank):
        column, weight = held.x[terms.columns[factor.terms[row]]], factor.weights[target, row]
        for at in range(len(residuals)):
            residuals[at] -= weight * column[at]
    total = 0.0
    for at in range(len(residuals)):
        total += abs(residuals[at])
    return total


@lean
def fit_subsets(terms: Terms, masks: BoolArray, held: Held, factor: Factor, directed: bool, fits: Fits) -> None:
    """Fit each mask. The factor of the terms that it shares with the mask before, from the first on, is kept."""
    listed = factor.wanted
    for subset in range(len(masks)):
        count = 0
        for term in range(len(terms.columns)):
            listed[count] = term
            count += masks[subset, terms.columns[term]]
        rank = 0
        while subset and rank < min(count, fits.ranks[subset - 1]) and factor.terms[rank] == listed[rank]:
            rank += 1
        for at in range(rank, count):
            rank = _append(terms, factor, rank, listed[at])
        if directed or held.y.size:
            _solve(factor, rank)
        if directed:
            rank = _keep_directions(terms, factor, rank)
        fits.ranks[subset] = rank
        steepest = 1.0
        for row in range(rank):
            steepest = max(steepest, factor.triangles[row, row])
        fits.pivots[subset] = 1 / steepest**2
        for target in range(len(factor.weights)):
            for row in range(rank):
                fits.explained[subset, target] += factor.projections[target, row] ** 2
            if held.y.size:
                fits.absolute[subset, target] = _absolute_error(terms, factor, rank, held, target)


class Tableau(NamedTuple):
    """For a chosen subset. `rows` holds its Gram rows, beside its inner products with the targets and an identity.

    `sweep` turns these into each term's and target's regression on the subset, and the inverse Gram matrix. It
    also takes what the subset explains out of `variances` and `cross`, and adds it to `explained`.
    """

    chosen: IntArray
    rows: FloatArray
    variances: FloatArray
    cross: FloatArray
    explained: FloatArray


@lean
def sweep(tableau: Tableau) -> bool:
    """Gauss-Jordan elimination on the chosen terms. Returns False if they are collinear."""
    rows, width = tableau.rows, len(tableau.variances)
    for row in range(len(rows)):
        own = rows[row]
        pivot = own[tableau.chosen[row]]
        if pivot <= COLLINEAR:
            return False
        for term in range(width):
            tableau.variances[term] -= own[term] ** 2 / pivot
        for target in range(len(tableau.explained)):
            weight = own[width + target] / pivot
            tableau.explained[target] += weight * own[width + target]
            for term in range(width):
                tableau.cross[term, target] -= weight * own[term]
        for column in range(len(own)):
            own[column] /= pivot
        for other in range(len(rows)):
            if other != row:
                changed, multiple = rows[other], rows[other, tableau.chosen[row]]
                for column in range(len(own)):
                    changed[column] -= multiple * own[column]
    return True


@kernel
def fit_flips(tableau: Tableau, flips: IntArray, sizes: IntArray, fits: Fits) -> None:
    """Fit each neighbour of a swept subset in constant time: drop one term, add one, or both."""
    rows, width, targets = tableau.rows, len(tableau.variances), len(tableau.explained)
    row_of = np.full(width, -1)
    for row in range(len(rows)):
        row_of[tableau.chosen[row]] = row
    for subset in range(len(flips)):
        row = row_of[flips[subset, 0]]
        added = flips[subset, 1] if row >= 0 else flips[subset, 0]
        # The variance of the dropped term that the others leave, and the added term's weight on it.
        freed = 1 / rows[row, width + targets + row] if row >= 0 else 0.0
        overlap = rows[row, added] if row >= 0 and added >= 0 else 0.0
        variance = tableau.variances[added] + overlap**2 * freed if added >= 0 else 0.0
        sizes[subset] = len(rows) - (row >= 0) + (added >= 0)
        fits.ranks[subset] = len(rows) - (row >= 0) + (variance > COLLINEAR)
        for target in range(targets):
            weight = rows[row, width + target] if row >= 0 else 0.0
            explained = tableau.explained[target] - weight**2 * freed
            if variance > COLLINEAR:
                explained += (tableau.cross[added, target] + overlap * weight * freed) ** 2 / variance
            fits.explained[subset, target] = explained
