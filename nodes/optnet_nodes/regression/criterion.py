"""The information criterion by which least squares judges a subset of features."""

import numpy as np

from optnet import BoolArray, FloatArray, IntArray

from .design import Design

_EXACT_FIT = 1e-12
"""Below this share of a target's variance a residual is rounding, and no reason for another feature."""
_BIC_SHARE = 0.8
"""A weight costs this share of ln(n): a little less than in BIC, since choosing a feature is charged too."""


class Criterion:
    """`n ln(RSS) + penalty`, on the scale of an error: the root mean squared residual times `exp(penalty / 2n)`.

    The j-th best of p idle features gains about 2 ln(p / j) by chance, and in a table with far more columns than
    rows nearly 2 ln(p) every time. Dividing by the rows that remain makes a fit through every row hopeless.
    Where rows are related, chance gains grow by each encoded column's design effect, and so does its price.
    """

    def __init__(self, design: Design, design_effects: FloatArray | None = None) -> None:
        training, rows = design.training, design.count
        features = max(len(training.features), 1)
        chance = 2 * (np.log(features) - min(1, rows / features) * np.log(np.arange(1, features + 1)))
        ranks, weight_price = np.arange(design.width + 1), max(2, _BIC_SHARE * np.log(rows))
        self._variance, self._target_weights = design.variance, training.target_weights
        self._for_choice, self._for_weights = np.append(0, chance.cumsum()), weight_price * ranks
        self._per_row = 0.5 / np.maximum(rows - 2 - ranks, 0.01)
        self._surcharges: FloatArray | None = None
        self.discounts = np.ones(design.width)
        """Per term, the price of a column on independent rows over its own."""
        if design_effects is not None:
            self._surcharges = (weight_price + np.log(features)) * np.bincount(
                training.encoding.owners, design_effects - 1
            )
            self.discounts[: len(design_effects)] /= design_effects

    def errors(
        self, explained: FloatArray, ranks: IntArray | int, sizes: IntArray | int, surcharges: FloatArray | float
    ) -> FloatArray:
        """From the variance explained per target, the independent terms and the number of features."""
        residual = np.sqrt(np.maximum(self._variance - explained, _EXACT_FIT * self._variance))
        exponent = (self._for_choice[sizes] + self._for_weights[ranks] + surcharges) * self._per_row[ranks]
        # Hopeless subsets keep their order without overflowing.
        return residual.dot(self._target_weights) * np.exp(np.minimum(exponent, 100 + np.log1p(exponent)))  # type: ignore[no-any-return]

    def surcharges(self, masks: BoolArray, flips: IntArray | None = None) -> FloatArray | float:
        """What related rows add to the penalty of each mask, or of one mask's neighbours."""
        if self._surcharges is None:
            return 0.0
        own: FloatArray = masks @ self._surcharges
        if flips is None:
            return own
        return own + np.append(np.where(masks, -self._surcharges, self._surcharges), 0)[flips].sum(axis=1)  # type: ignore[no-any-return]
