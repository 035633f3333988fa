"""The request that every regressor and regression network serves."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from optnet import IntArray, Message

from ..tables import TableInput


def _listed(names: Any) -> Any:
    return (names,) if isinstance(names, str | int | float) else names


Columns = Annotated[tuple[str, ...], BeforeValidator(_listed)]
"""One column's name, or a list of names."""
Estimate = Literal["own", "validation", "cross-validation"]
"""How an error is estimated: the regressor's best way, the MAE on half of the rows, or the MAE over five folds."""


class RegressionProblem(Message):
    """A table, the columns to predict, and how to test the model."""

    data: TableInput
    """The table: a path or a data frame."""
    target: Annotated[Columns, Field(min_length=1)]
    """The column to predict, or a list of columns."""
    test_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """The share of rows kept back to test the model."""
    increasing: Columns = ()
    """Columns in which the prediction must never fall."""
    decreasing: Columns = ()
    """Columns in which the prediction must never rise."""
    features: Columns | None = None
    """The columns that the model may use; by default all but the targets."""
    include: Columns = ()
    """Columns that the model must use."""
    exclude: Columns = ()
    """Columns that the model must not use."""
    max_features: PositiveInt | None = None
    """The most columns that the model may use."""
    group: Annotated[str | IntArray | None, Field(union_mode="left_to_right")] = None
    """A column, or a whole number per row: rows with the same value stay on one side of every split."""
    time: str | None = None
    """A column that orders the rows in time: models are then tested on later rows than they learn from."""
    ordered: bool = False
    """Whether the rows are in time order as they stand."""
    test_data: TableInput | None = None
    """A table to test on, in place of `test_fraction`. The model never learns from it."""
    test_rows: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The first and last row to test on, counted from 0, in place of `test_fraction`."""
    split_seed: NonNegativeInt | None = None
    """Fixes the splits, whatever the run's seed."""
    estimate: Estimate | None = None
    """How to estimate the error from the training rows; by default only where that is free."""
    estimate_only: bool = False
    """For searches: reply with only the test error, or without test rows the estimate, and the mean as the model."""
