"""Scoring subsets by least squares, with the information criterion or on validation rows."""

from functools import cached_property

import numpy as np

import optnet
from optnet import BoolArray, FloatArray, IntArray

from .criterion import Criterion
from .design import MAX_GRAM_WIDTH, Design
from .forward import Ranking, fitting_criterion, forward_selection
from .gram_kernels import Factor, Fits, Held, Tableau, Terms, fit_flips, fit_subsets, sweep
from .least_squares import RANK_TOLERANCE, reduced
from .subsets import SubsetErrors, Subsets
from .training import TrainingSet

_DOUBTFUL_PIVOT = 1e-8
_NO_ROWS = Held(np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


class Scorer:
    """Scores the subsets of one training set."""

    def __init__(self, training: TrainingSet, degree: int) -> None:
        self.training = training
        self.degree = degree
        self.design = Design(training, degree)
        self._last_sweep: tuple[bytes | None, Tableau | None] = None, None

    @cached_property
    def criterion(self) -> Criterion:
        """The regressor's own estimate."""
        return fitting_criterion(self.design, self.degree)

    def forward_path(self) -> Ranking:
        """Forward selection by the criterion."""
        return forward_selection(self.design, self.criterion)

    def score(self, subsets: Subsets) -> SubsetErrors:
        """The estimate that the training set asks for; its own is the criterion."""
        if self.training.estimate in ("validation", "cross-validation"):
            return self._validation_errors(subsets.dense())
        if subsets.flips is not None and (swept := self._neighbours(subsets.masks[0], subsets.flips)):
            return swept
        masks = subsets.dense()
        fits = _fit(self.design, masks, _NO_ROWS)
        work = _work(fits) + self._mend(masks, fits)
        errors = self.criterion.errors(fits.explained, fits.ranks, masks.sum(axis=1), self.criterion.surcharges(masks))
        return SubsetErrors(errors=errors, work=work, charges_for_size=True)

    def _mend(self, masks: BoolArray, fits: Fits) -> float:
        """Fit again, without squaring, where the Gram matrix cannot tell collinear terms from nearly collinear ones."""
        work = 0.0
        for row in np.flatnonzero(fits.pivots < _DOUBTFUL_PIVOT):
            terms = self.design.terms_of(masks[row, None])[0]
            if fits.ranks[row] < terms.sum() < self.design.count and self._needs_mending:
                x, y = self._reduced[0][:, terms], self._reduced[1]
                weights, _, fits.ranks[row], _ = np.linalg.lstsq(x, y, rcond=RANK_TOLERANCE)
                fits.explained[row] = self.design.variance - np.square(y - x @ weights).sum(axis=0) / self.design.count
                work += 100 + x.size * x.shape[1] / 1000
        return work

    @cached_property
    def _reduced(self) -> tuple[FloatArray, FloatArray]:
        return reduced(self.design)

    @cached_property
    def _needs_mending(self) -> bool:
        """Not where all collinearity is exact, as among the levels of related categories: that is merely dropped."""
        if self.training.directions.any():
            return False
        if self.design.width >= self.design.count:
            return True
        lengths = np.linalg.svd(self._reduced[0], compute_uv=False) / np.sqrt(self.design.count)
        return bool(((lengths > RANK_TOLERANCE * lengths[0]) & (lengths**2 < _DOUBTFUL_PIVOT)).any())

    def _neighbours(self, around: BoolArray, flips: IntArray) -> SubsetErrors | None:
        design = self.design
        if not design.is_plain or self.training.directions.any():
            return None
        # A neighbourhood may come in many requests. Another of Dask's threads may replace it at any moment.
        centre, tableau = self._last_sweep
        if centre != around.tobytes():
            tableau = _swept(design, np.flatnonzero(around))
            self._last_sweep = around.tobytes(), tableau
        if tableau is None:
            return None
        fits, sizes = _empty_fits(design, len(flips)), np.empty(len(flips), np.int64)
        fit_flips(tableau, np.array(flips, order="C"), sizes, fits)
        work = len(flips) * (0.1 + len(tableau.chosen) / 4000)
        errors = self.criterion.errors(fits.explained, fits.ranks, sizes, self.criterion.surcharges(around, flips))
        return SubsetErrors(errors=errors, work=work, charges_for_size=True)

    @cached_property
    def _folds(self) -> list[tuple[Design, Held]]:
        folds = []
        for kept, held in self.training.estimate_splits():
            design = Design(self.training.take(kept), self.degree)
            x, y = design.encode(self.training.rows[held]), self.training.y[held] - design.mean
            folds.append((design, Held(x.T.copy(), y.T.copy(), np.empty(len(held)))))
        return folds

    def _validation_errors(self, masks: BoolArray) -> SubsetErrors:
        absolute, count, work = np.zeros((len(masks), len(self.training.targets))), 0, 0.0
        for design, held in self._folds:
            fits = _fit(design, masks, held)
            absolute += fits.absolute
            count += held.y.shape[1]
            work += _work(fits) + fits.ranks.sum() * held.y.size / 4000
        return SubsetErrors(errors=absolute @ self.training.target_weights / count, work=work)


def scorer(training: TrainingSet, degree: int = 1) -> Scorer:
    """The training set's scorer, kept for the rest of the run."""
    return optnet.memo(("least squares", training.identity, degree), lambda: Scorer(training, degree))


def _swept(design: Design, chosen: IntArray) -> Tableau | None:
    rows = np.array([design.gram_row(term) for term in chosen.tolist()]).reshape(len(chosen), design.width)
    rows = np.hstack([rows, design.cross[chosen], np.eye(len(chosen))])
    tableau = Tableau(chosen, rows, design.diagonal.copy(), design.cross.copy(), np.zeros(len(design.variance)))
    return tableau if sweep(tableau) else None


def _fit(design: Design, features: BoolArray, held: Held) -> Fits:
    masks = np.array(design.terms_of(features), order="C")
    uses = masks.sum(axis=0)
    columns = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
    if len(columns) > MAX_GRAM_WIDTH and len(masks) > 1:
        halves = [_fit(design, half, held) for half in np.array_split(features, 2)]
        return Fits(*map(np.concatenate, zip(*halves, strict=True)))
    gram, places = design.gram_among(columns, len(masks))
    directions = design.training.directions
    directed = bool(directions.any())
    terms = Terms(columns, places, gram, design.cross[columns], directions[columns] if directed else columns[:0])
    most = min(design.count - 1, int(masks.sum(axis=1).max(initial=0)))
    factor = Factor(
        terms=np.empty(most, np.int64),
        triangles=np.empty((most, most)),
        projections=np.empty((len(design.variance), most)),
        weights=np.empty((len(design.variance), most)),
        wanted=np.empty(len(columns) + 1, np.int64),
    )
    fits = _empty_fits(design, len(masks))
    fit_subsets(terms, masks, held, factor, directed, fits)
    return fits


def _empty_fits(design: Design, count: int) -> Fits:
    shape = (count, len(design.variance))
    return Fits(np.empty(count, np.int64), np.empty(count), np.zeros(shape), np.zeros(shape))


def subset_work(terms: float) -> float:
    """About what it costs to fit a subset of this many terms."""
    return 1 + terms**2 * (terms + 100) / 40_000


def _work(fits: Fits) -> float:
    return len(fits.ranks) * subset_work(float(fits.ranks.sum()) / max(1, len(fits.ranks)))
