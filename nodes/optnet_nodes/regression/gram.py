"""Scoring subsets by least squares: the information criterion, validation errors, and a forward path."""

from functools import cached_property

import numpy as np

import optnet
from optnet import BoolArray, FloatArray, IntArray

from .design import MAX_GRAM_WIDTH, Design
from .forward_kernels import Path, next_term, take_term
from .gram_kernels import Factor, Fits, Held, Tableau, Terms, fit_flips, fit_subsets, sweep
from .least_squares import RANK_TOLERANCE, reduced
from .subsets import SubsetErrors, Subsets
from .training import TrainingSet

_EXACT_FIT = 1e-12
"""Below this share of a target's variance a residual is rounding, and no reason for another feature."""
_DOUBTFUL_PIVOT = 1e-8
_PATIENCE = 3
_BIC_SHARE = 0.8
"""A weight costs this share of ln(n): a little less than in BIC, since choosing a feature is charged too."""
_NO_ROWS = Held(np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


class Scorer:
    """Scores the subsets of one training set."""

    def __init__(self, training: TrainingSet, degree: int) -> None:
        self.training = training
        self.degree = degree
        self.design = Design(training, degree)
        self._swept: dict[bytes, Tableau | None] = {}

    def score(self, subsets: Subsets) -> SubsetErrors:
        """The estimate that the training set asks for; its own is the criterion."""
        if self.training.estimate in ("validation", "cross-validation"):
            return self._validation_errors(subsets.dense())
        if subsets.flips is not None and (swept := self._neighbours(subsets.masks[0], subsets.flips)):
            return swept
        masks = subsets.dense()
        fits = _fit(self.design, masks, _NO_ROWS)
        work = _work(fits) + self._mend(masks, fits)
        return SubsetErrors(
            errors=self.criterion(fits.explained, fits.ranks, masks.sum(axis=1)), work=work, charges_for_size=True
        )

    def _mend(self, masks: BoolArray, fits: Fits) -> float:
        """Fit again, without squaring, where the Gram matrix cannot tell collinear terms from nearly collinear ones."""
        work = 0.0
        for row in np.flatnonzero(fits.pivots < _DOUBTFUL_PIVOT):
            terms = self.design.terms_of(masks[row, None])[0]
            if fits.ranks[row] < terms.sum() < self.design.count and not self.training.directions.any():
                x, y = self._reduced[0][:, terms], self._reduced[1]
                weights, _, fits.ranks[row], _ = np.linalg.lstsq(x, y, rcond=RANK_TOLERANCE)
                fits.explained[row] = self.design.variance - np.square(y - x @ weights).sum(axis=0) / self.design.count
                work += 100 + x.size * x.shape[1] / 1000
        return work

    @cached_property
    def _reduced(self) -> tuple[FloatArray, FloatArray]:
        return reduced(self.design)

    def criterion(self, explained: FloatArray, ranks: IntArray | int, sizes: IntArray | int) -> FloatArray:
        """`n ln(RSS) + penalty`, on the scale of an error: the root mean squared residual times `exp(penalty / 2n)`."""
        variance = self.design.variance
        residual = np.sqrt(np.maximum(variance - explained, _EXACT_FIT * variance)).dot(self.training.target_weights)
        for_choice, for_terms, per_row = self._penalties
        exponent = (for_choice[sizes] + for_terms[ranks]) * per_row[ranks]
        # Hopeless subsets keep their order without overflowing.
        return residual * np.exp(np.minimum(exponent, 100 + np.log1p(exponent)))  # type: ignore[no-any-return]

    @cached_property
    def _penalties(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The price of choosing features, by their number; and by rank, that of the weights, and 1 / 2n.

        The j-th best of p idle features gains about 2 ln(p / j) by chance, and in a table with far more columns than
        rows nearly 2 ln(p) every time. Dividing by the rows that remain makes a fit through every row hopeless.
        """
        rows, features = self.design.count, len(self.training.features)
        chance = 2 * (np.log(max(features, 1)) - min(1, rows / max(features, 1)) * np.log(np.arange(1, features + 1)))
        ranks = np.arange(self.design.width + 1, dtype=np.float64)
        spare = np.maximum(rows - 2 - ranks, 0.01)
        return np.append(0, chance.cumsum()), max(2, _BIC_SHARE * np.log(rows)) * ranks, 0.5 / spare

    def forward_path(self) -> tuple[list[int], int, float]:
        """Features in the order in which forward selection takes their terms, the best number, and the work."""
        design, training = self.design, self.training
        weights = 1 / np.where(design.variance > 0, design.variance, 1)
        taken = dict.fromkeys(training.features.index(name) for name in training.include)
        required = np.isin(design.owners, list(taken)).all(axis=1) if taken else np.zeros(design.width, bool)
        path = Path(design.diagonal.copy(), design.cross.copy(), np.zeros(len(weights)), weights, required)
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
            taken |= dict.fromkeys(design.owners[term].tolist())
            error = float(self.criterion(path.explained, rank, len(taken)))
            fruitless += 1
            if error < best_error or required[term]:
                best_error, best_size, fruitless = error, len(taken), 0
        return list(taken), best_size, rank * (30 + rank * design.width / 4000)

    def _neighbours(self, around: BoolArray, flips: IntArray) -> SubsetErrors | None:
        design = self.design
        if not design.is_plain or self.training.directions.any():
            return None
        # A neighbourhood may come in many requests.
        if around.tobytes() not in self._swept:
            self._swept = {around.tobytes(): _swept(design, np.flatnonzero(around))}
        if (tableau := self._swept[around.tobytes()]) is None:
            return None
        fits, sizes = _empty_fits(design, len(flips)), np.empty(len(flips), np.int64)
        fit_flips(tableau, np.array(flips, order="C"), sizes, fits)
        work = len(flips) * (0.1 + len(tableau.chosen) / 4000)
        return SubsetErrors(errors=self.criterion(fits.explained, fits.ranks, sizes), work=work, charges_for_size=True)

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
    factor = Factor(np.empty(most, np.int64), np.empty((most, most)), np.empty((len(design.variance), most)))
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
