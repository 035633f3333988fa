"""The report's figures, and the data that they need."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optnet import BoolArray, Chart, FloatArray, Message
from optnet.result import Block

Row = Mapping[str, float | int | str]
_MEASURED = {"color": "#8a97a6", "size": 5, "opacity": 0.55}
_PROPOSAL = {"color": "#d62728", "size": 15, "symbol": "star"}
_ALTERNATIVE = {"color": "#ff9f1c", "size": 10, "symbol": "diamond"}
_LINE = "#1f77b4"


class InputSweep(Message):
    """The outputs as one input runs through its values and the others stay at the proposal."""

    name: str
    values: tuple[float | str, ...]
    predicted: FloatArray
    half_widths: FloatArray
    supported: BoolArray


class Plots(Message):
    """`sweeps` has the inputs that matter most, in falling order."""

    outputs: tuple[str, ...]
    columns: dict[str, tuple[float | str | None, ...]]
    """A sample of the measured rows, for the outputs and the swept inputs."""
    sweeps: tuple[InputSweep, ...]
    measured: FloatArray
    unseen: FloatArray
    """The predictions for `measured` by models that were not fitted to those rows."""

    def among_rows(self, proposals: Sequence[Row]) -> list[Block]:
        charts: list[Block] = []
        for output in self.outputs:
            across = [*(sweep.name for sweep in self.sweeps), *(name for name in self.outputs if name != output)]
            choices = {name: self._scatter(name, output, proposals) for name in across}
            charts.append(Chart(f"{output}, measured and proposed", [], y=output, choices=choices, prompt="Against"))
        if len(self.sweeps) > 1:
            first, second = (sweep.name for sweep in self.sweeps[:2])
            charts.append(
                Chart("The two inputs that matter most", self._scatter(first, second, proposals), first, second)
            )
        return charts

    def effects(self, proposal: Row, influence: Mapping[str, Mapping[str, float]]) -> list[Block]:
        names = [sweep.name for sweep in reversed(self.sweeps)]
        bars = [
            {"type": "bar", "orientation": "h", "name": output, "y": names, "x": [by_input[name] for name in names]}
            for output, by_input in influence.items()
        ]
        axis = {"yaxis": {"type": "category", "automargin": True}}
        charts: list[Block] = [
            Chart(
                "How much each input matters", bars, x="mean change in the output, in standard deviations", layout=axis
            ),
            "Below, one input changes and the others stay at the proposal. The line is dotted away from the data.",
        ]
        for column, output in enumerate(self.outputs):
            choices = {
                sweep.name: _curve(sweep, column, proposal[sweep.name], proposal[output]) for sweep in self.sweeps
            }
            charts.append(Chart(f"{output} as one input changes", [], y=output, choices=choices, prompt="Input"))
        return charts

    def held_out(self) -> list[Block]:
        charts: list[Block] = []
        for output, measured, unseen in zip(self.outputs, self.measured.T, self.unseen.T, strict=True):
            ends = [measured.min(), measured.max()]
            traces = [
                {"x": measured, "y": unseen, "mode": "markers", "name": "held-out rows", "marker": _MEASURED},
                {"x": ends, "y": ends, "mode": "lines", "name": "exact", "line": {"dash": "dot", "color": _LINE}},
            ]
            charts.append(Chart(f"{output}, on rows that the models had not seen", traces, "measured", "predicted"))
        return charts

    def _scatter(self, x: str, y: str, proposals: Sequence[Row]) -> list[dict[str, Any]]:
        marks = [("alternatives", proposals[1:], _ALTERNATIVE), ("proposal", proposals[:1], _PROPOSAL)]
        return [
            {"x": self.columns[x], "y": self.columns[y], "mode": "markers", "name": "measured", "marker": _MEASURED},
            *(
                _marks([row[x] for row in rows], [row[y] for row in rows], name, marker)
                for name, rows, marker in marks
                if rows
            ),
        ]


def _marks(x: Sequence[object], y: Sequence[object], name: str, marker: Mapping[str, Any]) -> dict[str, Any]:
    return {"x": x, "y": y, "mode": "markers", "name": name, "marker": marker}


def _curve(sweep: InputSweep, column: int, at: object, proposed: object) -> list[dict[str, Any]]:
    x, y, width = sweep.values, sweep.predicted[:, column], sweep.half_widths[:, column]
    star = _marks([at], [proposed], "proposal", _PROPOSAL)
    if isinstance(x[0], str):
        return [_marks(x, y.tolist(), "predicted", {"color": _LINE}) | {"error_y": {"array": width}}, star]
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    line = {"x": x, "mode": "lines"}
    return [
        edge | {"y": y - width, "showlegend": False},
        edge | {"y": y + width, "fill": "tonexty", "fillcolor": "rgba(31,119,180,0.15)", "name": "interval"},
        line | {"y": y, "line": {"color": _LINE, "dash": "dot", "width": 1}, "showlegend": False},
        line | {"y": np.where(sweep.supported, y, np.nan), "line": {"color": _LINE, "width": 3}, "name": "predicted"},
        star,
    ]
