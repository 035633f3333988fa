"""What `delay-model` answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from optnet import Chart, Facts, Grid, Message, Result, Section
from optnet.result import Block
from optnet_nodes.delay import LearnedDelay
from optnet_nodes.regression.result import Holdout
from optnet_nodes.tables import Table

_PLOTTED_ROWS = 1500
_CURVES = 4
_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728")


class ClassErrors(Message):
    """A class's errors on rows that the model did not learn from."""

    nmse: float
    """The mean squared error over the delays' variance. The heaviest loads dominate it."""
    mean_relative: float
    worst_relative: float


def class_errors(classes: Sequence[str], holdout: Holdout | None) -> dict[str, ClassErrors]:
    """Each class's errors; none if no rows were kept back."""
    if holdout is None:
        return {}
    miss = holdout.predicted - holdout.measured
    with np.errstate(divide="ignore", invalid="ignore"):
        nmse, relative = (miss**2).mean(axis=0) / holdout.measured.var(axis=0), np.abs(miss) / holdout.measured
    return {
        name: ClassErrors(nmse=nmse[at], mean_relative=relative[:, at].mean(), worst_relative=relative[:, at].max())
        for at, name in enumerate(classes)
    }


class DelayModelResult(Result):
    """A learned delay model, and how well it predicts."""

    model: LearnedDelay
    """It predicts from a table, and `routing` takes it as its `model`."""
    features: tuple[str, ...]
    """The loads, and the constants of a link that were chosen."""
    guarantee: str
    """How the delays are known never to fall as a load rises, or why a router cannot use the model."""
    errors: dict[str, ClassErrors]
    """For each class."""
    candidates: tuple[str, ...] = ()
    """The constants that were offered."""
    notes: tuple[str, ...] = ()
    contenders: tuple[LearnedDelay, ...] = Field(default=(), exclude=True)
    """Every model that was trained, if the regressor compared several."""
    samples: Table = Field(exclude=True)
    holdout: Holdout | None = Field(exclude=True)

    def summary(self) -> Sequence[Block]:
        facts = {
            "Model": self.model.regression.describe(),
            "Features": ", ".join(self.features),
            "Guarantee": self.guarantee,
        }
        if left_out := [name for name in self.candidates if name not in self.features]:
            facts["Not chosen"] = ", ".join(left_out)
        rows = [
            [name, f"{1000 * errors.nmse:.3g}", f"{errors.mean_relative:.1%}", f"{errors.worst_relative:.1%}"]
            for name, errors in self.errors.items()
        ]
        header = ["class", "NMSE x 1000", "mean relative error", "worst relative error"]
        return [Facts(facts), *([Grid(header, rows, "Errors on held-out rows")] if rows else []), *self.notes]

    def sections(self) -> Sequence[Section]:
        blocks: list[Block] = [
            "Each curve scales the loads of one row, shown as a ring, and keeps its mix of classes and its constants. "
            "The dots are all the rows, whose mixes differ. By the guarantee, no curve ever falls."
            if self.model.increasing
            else f"No guarantee: {self.guarantee}.",
            *(self._curves(position) for position in range(len(self.model.classes))),
        ]
        held_out = [self._held_out(self.holdout)] if self.holdout else []
        return [Section("Delay curves", [*blocks, *held_out])]

    def tables(self) -> Mapping[str, Grid]:
        return {"samples": Grid(self.samples.names, self.samples.values.tolist())}

    def _curves(self, position: int) -> Chart:
        model, classes = self.model, len(self.model.classes)
        rows = self.samples.values[~np.isnan(self.samples.values).any(axis=1)]
        rows = rows[:: 1 + len(rows) // _PLOTTED_ROWS]
        total, delay = rows[:, :classes].sum(axis=1), rows[:, position - classes]
        marker = {"size": 4, "opacity": 0.35, "color": "gray"}
        traces: list[dict[str, Any]] = [{"x": total, "y": delay, "mode": "markers", "name": "rows", "marker": marker}]
        busy = np.flatnonzero(total >= np.median(total[total > 0]))
        by_share = busy[np.argsort(rows[busy, position] / total[busy])]
        grid = np.linspace(0, total.max(), 60)
        picked = by_share[np.linspace(0, len(by_share) - 1, _CURVES).astype(int)]
        for row, colour in zip(picked, _COLOURS, strict=True):
            points = np.tile(rows[row], (len(grid), 1))
            points[:, :classes] *= grid[:, None] / total[row]
            curve = model.regression.predict_rows(Table(names=self.samples.names, values=points))[:, position]
            name = f"{model.classes[position]} is {rows[row, position] / total[row]:.0%} of the load"
            ring = {"size": 10, "symbol": "circle-open", "color": colour, "line": {"width": 2}}
            traces.append({"x": grid, "y": curve, "mode": "lines", "name": name, "line": {"color": colour}})
            traces.append(
                {"x": [total[row]], "y": [delay[row]], "mode": "markers", "marker": ring, "showlegend": False}
            )
        x = "total load (Mbit/s)" if model.loads_in_mbps else "utilization"
        y = f"delay ({'ms' if model.delays_in_ms else 'service times'})"
        return Chart(f"Delay of {model.classes[position]}", traces, x, y, {"yaxis": {"type": "log"}})

    def _held_out(self, holdout: Holdout) -> Chart:
        shown = slice(None, None, 1 + len(holdout.rows) // _PLOTTED_ROWS)
        columns = zip(self.model.classes, holdout.measured[shown].T, holdout.predicted[shown].T, strict=True)
        traces = [
            {"x": measured, "y": predicted, "mode": "markers", "name": name} for name, measured, predicted in columns
        ]
        ends = [holdout.measured.min(), holdout.measured.max()]
        traces.append(
            {"x": ends, "y": ends, "mode": "lines", "name": "exact", "line": {"dash": "dot", "color": "gray"}}
        )
        axes = {"xaxis": {"type": "log"}, "yaxis": {"type": "log"}}
        return Chart("On the held-out rows", traces, "measured", "predicted", axes)
