"""A regressor for outputs that jump: a short sum of if-then steps, slopes and products."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import PositiveInt

import optnet
from optnet import BoolArray, FloatArray, IntArray, Message
from optnet_nodes.regression import Encoding, Model, RegressionResult, Regressor, TrainingSet

_MOST_COLUMNS_WITH_PRODUCTS = 20
_FEWEST_SAMPLED = 500
_PATIENCE = 4
_SHORTLIST = 6
_CONDITION_CHARGE = 3.0
_WIDEST_GAP = 0.6
"""In standard deviations."""
_ALWAYS = (0, -np.inf, 1)


class Term(NamedTuple):
    """The product of `factors`, in the rows that meet every condition: a column, a threshold, and 1 for above."""

    conditions: tuple[tuple[int, float, int], ...] = ()
    factors: tuple[int, ...] = ()


class Terms(Message):
    """Terms as arrays, a row each, padded with conditions that always hold and with the factor -1."""

    columns: IntArray
    thresholds: FloatArray
    above: BoolArray
    factors: IntArray

    @classmethod
    def of(cls, terms: Sequence[Term]) -> Self:
        depth = max(1, *(len(term.conditions) for term in terms))
        conditions = np.array([(*term.conditions, *[_ALWAYS] * depth)[:depth] for term in terms])
        columns, thresholds, above = np.moveaxis(conditions, 2, 0)
        factors = [(*term.factors, -1, -1)[:2] for term in terms]
        return cls(columns=columns, thresholds=thresholds, above=above, factors=np.array(factors))

    def values(self, x: FloatArray) -> FloatArray:
        """A column per term."""
        cells = np.vstack([x.T, np.ones(len(x))])
        inside = ((cells[self.columns] > self.thresholds[..., None]) == self.above[..., None]).all(axis=1)
        return np.asarray((inside * cells[self.factors].prod(axis=1)).T)


class RuleModel(Model):
    """Per target, a weighted sum of terms."""

    terms: tuple[Terms, ...]
    weights: tuple[FloatArray, ...]

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        pairs = zip(self.terms, self.weights, strict=True)
        return np.column_stack([terms.values(x) @ weights for terms, weights in pairs])

    def describe(self) -> str:
        steps = sum(np.isfinite(terms.thresholds[:, 0]).sum() for terms in self.terms)
        smooth = sum((terms.factors[:, 0] >= 0).sum() for terms in self.terms)
        return f"a sum of {steps} steps and {smooth} slopes or products"


class StepRules(Regressor):
    """Least squares on steps, slopes and products, added one at a time and pruned by an information criterion."""

    max_terms: PositiveInt = 60
    """The most terms per target."""
    max_conditions: PositiveInt = 4
    """The most conditions in one step."""
    search_cells: PositiveInt = 50_000
    """Terms are chosen on a sample of rows with about this many cells, and then weighted on all rows."""

    def learn(self, training: TrainingSet) -> RegressionResult:
        sample = optnet.rng().permutation(len(training.x))[
            : max(_FEWEST_SAMPLED, self.search_cells // training.x.shape[1])
        ]
        cuttable = _cuttable(training.x[sample], training.encoding)
        terms = [Terms.of(_Search(training.x[sample], y[sample], cuttable, self).run()) for y in training.y.T]
        weights = [np.linalg.lstsq(own.values(training.x), y)[0] for own, y in zip(terms, training.y.T, strict=True)]
        model = RuleModel(
            encoding=training.encoding, targets=training.targets, terms=tuple(terms), weights=tuple(weights)
        )
        work = sum(len(own) ** 2 for own in weights) * len(sample) * training.x.shape[1] / 100 + 500 * sum(
            map(len, weights)
        )
        return RegressionResult(features=training.features, model=model, work=work)


def _cuttable(x: FloatArray, encoding: Encoding) -> BoolArray:
    """The columns that may have steps. Between the few levels of an experiment, a step's place would be a guess."""
    cuttable = []
    for cells, scale, center in zip(x.T, encoding.scale, encoding.center, strict=True):
        gaps, raw = np.diff(np.unique(cells)), cells * scale + center
        counts = np.allclose(gaps * scale, 1) and np.allclose(raw, np.rint(raw))
        cuttable.append(len(gaps) < 2 or gaps.min() < _WIDEST_GAP or counts)
    return np.array(cuttable)


class _Search:
    """Forward selection in which a term that later ones make redundant is dropped at once."""

    def __init__(self, x: FloatArray, y: FloatArray, cuttable: BoolArray, settings: StepRules) -> None:
        from .thresholds import Sorted

        self.cuttable = np.flatnonzero(cuttable)
        self.x, self.y, self.settings = x, (y - y.mean()) / (y.std() or 1.0), settings
        cells = np.ascontiguousarray(x.T[cuttable])
        self.sorted = Sorted(np.argsort(cells, kind="stable"), np.sort(cells))
        width = x.shape[1]
        pairs = zip(*np.triu_indices(width), strict=True) if width <= _MOST_COLUMNS_WITH_PRODUCTS else ()
        self.smooth = [Term(factors=(j,)) for j in range(width)] + [Term((), (int(j), int(k))) for j, k in pairs]
        self.smooth_values = Terms.of(self.smooth).values(x)
        # A term is the best of very many, so it must gain more than the Bayesian criterion's log(rows).
        self.charge = np.log(len(x)) + 2 * np.log(4 * width)

    def run(self) -> tuple[Term, ...]:
        columns = {Term(): np.ones(len(self.x))}
        best, lowest, idle = tuple(columns), np.inf, 0
        most = min(self.settings.max_terms, len(self.x) // 3)
        for _ in range(3 * most):
            basis, residuals = self._pruned(columns)
            criterion = len(self.x) * np.log(residuals @ residuals + 1e-18) + sum(map(self._price, columns))
            best, lowest, idle = (
                (tuple(columns), criterion, 0) if criterion < lowest - 1e-6 else (best, lowest, idle + 1)
            )
            if idle > _PATIENCE or len(columns) >= most or residuals @ residuals < 1e-18 or optnet.stopping():
                break
            if (term := self._next(tuple(columns), basis, residuals)) is None:
                break
            columns[term] = Terms.of([term]).values(self.x)[:, 0]
        return best

    def _price(self, term: Term) -> float:
        return float(self.charge + _CONDITION_CHARGE * len(term.conditions))

    def _pruned(self, columns: dict[Term, FloatArray]) -> tuple[FloatArray, FloatArray]:
        """Drop what does not earn its charge, bar the newest term. Gives an orthonormal basis, and the residuals."""
        while True:
            basis, triangle = np.linalg.qr(np.column_stack(list(columns.values())))
            inverse, projected = np.linalg.inv(triangle), basis.T @ self.y
            residuals = self.y - basis @ projected
            losses = ((inverse @ projected) ** 2 / (inverse**2).sum(axis=1))[1:-1]
            if not len(losses) or losses.min() > (residuals @ residuals + 1e-18) * self.charge / len(self.x) / 2:
                return basis, residuals
            del columns[list(columns)[1 + losses.argmin()]]

    def _next(self, terms: tuple[Term, ...], basis: FloatArray, residuals: FloatArray) -> Term | None:
        """The term that lowers the squared error most, among the smooth ones and the most promising steps."""
        steps = self._steps(self._regions(terms), residuals)
        values = np.hstack([self.smooth_values, Terms.of(steps).values(self.x)]) if steps else self.smooth_values
        lengths = (values**2).sum(axis=0)
        unexplained = lengths - ((basis.T @ values) ** 2).sum(axis=0)
        gains = np.where(unexplained > 1e-8 * lengths, (residuals @ values) ** 2 / np.maximum(unexplained, 1e-300), 0)
        return [*self.smooth, *steps][gains.argmax()] if gains.any() else None

    def _regions(self, terms: tuple[Term, ...]) -> list[Term]:
        """Where a new step may lie: anywhere, or on either side of a condition that some term has."""
        regions = {Term(): None}
        for term in terms:
            for depth, (column, threshold, _) in enumerate(term.conditions[: self.settings.max_conditions - 1]):
                for above in (0, 1):
                    regions[Term((*term.conditions[:depth], (column, threshold, above)))] = None
        return list(regions)

    def _steps(self, regions: list[Term], residuals: FloatArray) -> list[Term]:
        """Both sides of the thresholds at which a tree's split would gain most, a few from each region."""
        from .thresholds import best_thresholds

        inside = np.ascontiguousarray(Terms.of(regions).values(self.x).T > 0)
        gains, thresholds = np.zeros((2, len(regions), len(self.cuttable)))
        best_thresholds(self.sorted, inside, residuals, gains, thresholds)
        np.put_along_axis(gains, np.argsort(-gains, kind="stable")[:, _SHORTLIST:], 0, axis=1)
        best = np.argsort(-gains.ravel(), kind="stable")[: min(4 * _SHORTLIST, np.count_nonzero(gains))]
        return [
            Term((*regions[region].conditions, (int(self.cuttable[column]), float(thresholds[region, column]), above)))
            for region, column in zip(*np.unravel_index(best, gains.shape), strict=True)
            for above in ((1, 0) if regions[region].conditions else (1,))
        ][: 4 * _SHORTLIST]
