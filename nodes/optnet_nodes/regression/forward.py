"""Forward selection, which gives a search its starts and the criterion its residuals."""

from typing import NamedTuple

import numpy as np

import optnet

from .criterion import Criterion
from .dependence import Dependence
from .design import Design
from .forward_kernels import Path, next_term, take_term
from .least_squares import solve

_PATIENCE = 3
_PILOTS = 4


class Ranking(NamedTuple):
    """Features' positions in the order in which their terms were taken, the best number of them, and the work."""

    features: list[int]
    best: int
    work: float


def forward_selection(design: Design, criterion: Criterion) -> Ranking:
    """Take the required terms, and then the best one, until a few in a row have not improved the criterion."""
    training = design.training
    taken = dict.fromkeys(training.features.index(name) for name in training.include)
    mask = np.zeros(len(training.features), bool)
    mask[list(taken)] = True
    path = Path(
        variances=design.diagonal.copy(),
        cross=design.cross.copy(),
        explained=np.zeros(len(design.variance)),
        target_weights=1 / np.where(design.variance > 0, design.variance, 1),
        discounts=criterion.discounts,
        required=mask[design.owners[:, 0]] & mask[design.owners[:, 1]],
    )
    basis = np.empty((32, design.width))
    best_error, best_size, rank, fruitless = np.inf, len(taken), 0, 0
    while fruitless < _PATIENCE and len(taken) < (training.max_features or np.inf) and not optnet.stopping():
        if (term := next_term(path)) < 0:
            break
        if rank == len(basis):
            basis = np.concatenate([basis, np.empty_like(basis)])
        basis[rank] = design.gram_row(term)
        take_term(path, basis, rank, term)
        rank += 1
        for feature in design.owners[term].tolist():
            taken[feature], mask[feature] = None, True
        error = float(criterion.errors(path.explained, rank, len(taken), criterion.surcharges(mask)))
        fruitless += 1
        if error < best_error or path.required[term]:
            best_error, best_size, fruitless = error, len(taken), 0
    return Ranking(list(taken), best_size, rank * (30 + rank * design.width / 4000))


def fitting_criterion(design: Design, degree: int) -> Criterion:
    """The criterion for these rows, by how alike the residuals of related ones are.

    The residuals depend on the features. These start as for independent rows, and dwindle as their prices rise.
    """
    training, dependence, criterion = design.training, Dependence(design.training), Criterion(design)
    if not dependence.matters or not training.features:
        return criterion
    chosen: list[str] | None = None
    for _ in range(_PILOTS):
        ranked, best, _ = forward_selection(design, criterion)
        before, chosen = chosen, [training.features[position] for position in sorted(ranked[:best])]
        if chosen == before:
            break
        pilot = Design(training.only(chosen), degree)
        residuals = training.residuals(pilot.model(solve(pilot)), np.arange(design.count)) if chosen else design.y
        criterion = Criterion(design, dependence.design_effects(residuals))
    return criterion
