"""A network as a scikit-learn regressor."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from optnet import FloatArray

from .base import NetworkEstimator


class NetworkRegressor(RegressorMixin, NetworkEstimator):  # type: ignore[misc]
    """Predicts with the model that a regression network or node fits.

    `network` is a library name, a YAML file, a node or a `Network`. `request` holds further fields of its request,
    such as `increasing`. After `fit`, `result_` is the run's result and `columns_` has the names it uses for `X`.
    """

    def predict(self, X: Any) -> FloatArray:  # noqa: N803
        """The predictions, in the shape that `y` had."""
        check_is_fitted(self)
        return self.result_.model.predict(self._source(X, reset=False)).reshape(-1, *self._target_shape)
