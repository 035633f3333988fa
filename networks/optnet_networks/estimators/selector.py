"""A network as a scikit-learn feature selector."""

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from optnet import BoolArray

from .base import NetworkEstimator


class NetworkSelector(SelectorMixin, NetworkEstimator):  # type: ignore[misc]
    """Keeps the columns that a regression network's model uses.

    `network` is a library name, a YAML file, a node or a `Network`. `request` holds further fields of its request,
    such as `max_features`. After `fit`, `result_` is the run's result and `columns_` has the names it uses for `X`.
    """

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return np.isin(self.columns_, self.result_.features)
