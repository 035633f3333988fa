"""The reply that every regressor and regression network gives."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from optnet import Chart, Facts, FloatArray, Grid, IntArray, Message, Result, Section
from optnet.result import Block

from .model import Model

_PLOTTED_ROWS = 3000


class Holdout(Message):
    """The test rows' positions, and their targets as measured and as predicted before the refit."""

    rows: IntArray
    measured: FloatArray
    predicted: FloatArray


class RegressionResult(Result):
    """A model, and how well it predicts."""

    features: tuple[str, ...]
    """The columns that the model uses."""
    model: Model
    """The model, refitted on all rows."""
    test_mae: float | None = None
    """The mean absolute error on rows that no fit or search saw; with several targets, the mean of theirs."""
    target_maes: dict[str, float] = {}
    """The test error of each target."""
    baselines: dict[str, float] = {}
    """The test error of the `mean` and, where something was searched, of the `untuned` model."""
    estimated_error: float | None = None
    """The regressor's estimate of its error, from the training rows alone."""
    evaluations: int = 1
    """How many subsets or settings were really fitted."""
    work: float = 0.0
    """What the fits cost, in repeatable units of about a microsecond."""
    training_rows: int = 0
    """How many rows the tested model learned from."""
    test_rows: int = 0
    """How many rows it was tested on."""
    notes: tuple[str, ...] = ()
    """What was read, and what was set aside and why."""
    holdout: Holdout | None = Field(default=None, exclude=True)

    def facts(self) -> dict[str, object]:
        """The summary's first lines. A subclass adds its own."""
        facts: dict[str, object] = {
            "Target": ", ".join(self.model.targets),
            f"Features ({len(self.features)})": ", ".join(self.features) or "none",
            "Model": self.model.describe(),
        }
        if self.test_mae is None:
            return facts | {"Test MAE": f"none: all {self.training_rows:,} rows were used for training"}
        facts["Test MAE"] = f"{self.test_mae:.5g} on {self.test_rows:,} held-out rows"
        if len(self.target_maes) > 1:
            facts |= {f"Test MAE of {name}": f"{error:.5g}" for name, error in self.target_maes.items()}
        return facts | {f"Test MAE, {name} model": f"{error:.5g}" for name, error in self.baselines.items()}

    def summary(self) -> Sequence[Block]:
        return [Facts(self.facts()), *self.model.details(), *self.notes]

    def sections(self) -> Sequence[Section]:
        if self.holdout is None:
            return []
        shown = slice(None, None, 1 + len(self.holdout.rows) // _PLOTTED_ROWS)
        columns = zip(self.model.targets, self.holdout.measured[shown].T, self.holdout.predicted[shown].T, strict=True)
        return [Section("Predicted against measured", [_scatter(*column) for column in columns])]

    def tables(self) -> Mapping[str, Grid]:
        tables = {"features": Grid(["feature"], [[name] for name in self.features])}
        if self.holdout is not None:
            header = [f"{name} ({kind})" for kind in ("measured", "predicted") for name in self.model.targets]
            columns = np.hstack([self.holdout.measured, self.holdout.predicted]).T.tolist()
            rows = list(zip(self.holdout.rows.tolist(), *columns, strict=True))
            tables["test-predictions"] = Grid(["row", *header], rows)
        return tables


def _scatter(target: str, measured: FloatArray, predicted: FloatArray) -> Chart:
    ends = [measured.min(), measured.max()]
    points = {"x": measured, "y": predicted, "mode": "markers", "name": "test rows", "marker": {"opacity": 0.6}}
    diagonal = {"x": ends, "y": ends, "mode": "lines", "name": "exact", "line": {"dash": "dot", "color": "gray"}}
    return Chart(f"{target}, on the test rows", [points, diagonal], x="measured", y="predicted")
