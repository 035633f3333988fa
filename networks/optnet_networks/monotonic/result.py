"""The result of monotone regression."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from optnet import Chart, Section
from optnet_nodes.monotone import MonotoneResult

from .sweeps import Sweep

_MOST_CHARTS = 24


class MonotoneRegressionResult(MonotoneResult):
    """A model, its guarantee, and how it responds to each column that has a direction."""

    wrong_steps: dict[str, int] = {}
    """Per column, the steps against its direction in sweeps through and beyond its range: 0 under a guarantee."""
    sweeps: tuple[Sweep, ...] = Field((), exclude=True)

    def facts(self) -> dict[str, object]:
        wrong = [f"{count:,} in {name}" for name, count in self.wrong_steps.items() if count]
        return super().facts() | ({"Steps the wrong way": ", ".join(wrong)} if wrong else {})

    def sections(self) -> Sequence[Section]:
        pairs = [(sweep, target) for sweep in self.sweeps for target in range(len(self.model.targets))]
        charts = [self._chart(*pair) for pair in pairs[:_MOST_CHARTS]]
        legend = "Each thin line is a training row with one column varied, a quarter of its range past either end."
        return [*super().sections(), *([Section("Response to each column", [legend, *charts])] if charts else [])]

    def _chart(self, sweep: Sweep, target: int) -> Chart:
        curves, name = sweep.predicted[:, :, target], self.model.targets[target]
        thin = {"x": sweep.values, "mode": "lines", "showlegend": False, "line": {"width": 1, "color": "lightgray"}}
        median = {"x": sweep.values, "y": np.median(curves, axis=0), "mode": "lines", "name": "median"}
        traces = [*(thin | {"y": curve} for curve in curves), median]
        return Chart(f"{name} against {sweep.column}", traces, x=sweep.column, y=name)
