"""Fitted scikit-learn estimators as a model, saved with skops."""

import re
import sys
from importlib.util import find_spec
from pydoc import locate
from typing import Any, Literal, Self

import numpy as np

from optnet import FloatArray, InputError, IntArray

from ..tables import Table
from .encoding import Encoding, positions
from .model import Model

Inputs = Literal["standardized", "numbers", "frame"]
_OWN_PACKAGES = ("sklearn", "_loss")
_PARTS = re.compile(
    r"numpy\.(dtype|mean)|scipy\.interpolate\.\w+\._?BSpline|scipy\.[\w.]+\.array_api_compat\.[\w.]+\.asarray"
)
"""What scikit-learn's own transformers hold of other packages."""
_SCORE_MODULES = ("sklearn.feature_selection.", "sklearn.metrics._regression")


class SklearnModel(Model):
    """One fitted estimator per target."""

    estimators: tuple[Any, ...]
    inputs: Inputs = "standardized"

    def predict_rows(self, table: Table, rows: IntArray | None = None) -> FloatArray:
        rows = np.arange(len(table.values)) if rows is None else rows
        if self.inputs != "frame" or not len(rows):
            return super().predict_rows(table, rows)
        return self._predict(frame(self.encoding, table, rows))

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        return self._predict(x if self.inputs == "standardized" else numbers(self.encoding, x))

    def _predict(self, x: Any) -> FloatArray:
        return np.column_stack([np.asarray(estimator.predict(x), np.float64) for estimator in self.estimators])

    def describe(self) -> str:
        estimator = self.estimators[0]
        steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
        return "scikit-learn's " + " then ".join(type(step).__name__ for step in steps)

    def to_state(self) -> dict[str, Any]:
        import skops.io

        return self.field_values() | {"estimators": skops.io.dumps(self.estimators)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        import skops.io

        found = skops.io.get_untrusted_types(data=state["estimators"])
        if foreign := [name for name in found if not _is_trusted(name)]:
            raise InputError(
                f"the saved model holds {', '.join(foreign)}; "
                "only scikit-learn's own classes are loaded, and estimators that the program has imported"
            )
        return super().from_state(state | {"estimators": skops.io.loads(state["estimators"], trusted=found)})


def _is_trusted(name: str) -> bool:
    """Beyond what skops trusts: scikit-learn's classes and scores, and estimators that the program has imported."""
    from sklearn.base import BaseEstimator

    if name.partition(".")[0] not in _OWN_PACKAGES:
        module, _, short = name.rpartition(".")
        present = getattr(sys.modules.get(module), "__dict__", {}).get(short)
        return bool(_PARTS.fullmatch(name)) or (isinstance(present, type) and issubclass(present, BaseEstimator))
    found = locate(name)
    home = getattr(found, "__module__", None) or ""
    return home.partition(".")[0] in _OWN_PACKAGES if isinstance(found, type) else home.startswith(_SCORE_MODULES)


def numbers(encoding: Encoding, x: FloatArray) -> FloatArray:
    """Encoded rows in the columns' own units: gaps filled, and levels as 0 and 1."""
    restored = x * encoding.scale + encoding.center
    # Rounding must not turn a zero negative, where a pipeline takes roots or logarithms.
    return np.where(np.abs(restored) < 1e-15 * np.abs(encoding.center), 0.0, restored)


def frame(encoding: Encoding, table: Table, rows: IntArray) -> Any:
    """The features as they were read, in a data frame: pandas' where it is installed, else Polars'."""
    columns: dict[str, Any] = {}
    for name, source in zip(encoding.features, positions(table, encoding.features), strict=True):
        cells = columns[name] = table.values[rows, source]
        if levels := table.levels.get(table.names[source]):
            columns[name] = [None if np.isnan(code) else levels[int(code)] for code in cells]
    if find_spec("pandas"):
        import pandas as pd

        return pd.DataFrame(columns)
    import polars as pl

    return pl.DataFrame(columns)
