"""The result of optimization analysis."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from optnet import Facts, Grid, Message, Result, Section
from optnet.result import Block

from .blend import Blend
from .charts import Plots
from .subset_selection import Verdict

Inputs = dict[str, float | int | str]


class Alternative(Message):
    """Other inputs that meet the goals."""

    inputs: Inputs
    predicted: dict[str, float]
    uncertainty: dict[str, float]


class MeasuredRow(Message):
    """A row of the table, counted from 0, and its distance from the proposal in standard deviations."""

    row: int
    distance: float
    values: dict[str, float | int | str | None]


class Milestone(Message):
    """The best subset of models at one point of the run, and the best inputs under it."""

    models: tuple[str, ...]
    score: float
    inputs: Inputs
    predicted: dict[str, float]


class AnalysisResult(Result):
    """The inputs to try, what to expect of them, and the evidence for it."""

    status: Literal["reached", "unreachable"]
    """Whether the models meet every goal at inputs near the measured rows."""
    inputs: Inputs
    """The proposal; for goals out of reach, the inputs that come nearest."""
    predicted: dict[str, float]
    """Each output at the proposal; for goals out of reach, the nearest reachable one."""
    uncertainty: dict[str, float]
    """A measurement at the proposal should lie within this much of the prediction, with probability `confidence`."""
    confidence: float
    """The probability that goes with `uncertainty`."""
    goals: dict[str, str]
    """The goals, under the table's own names."""
    unmet: tuple[str, ...]
    """The goals that the proposal misses."""
    remoteness: float
    """The proposal's distance from the measured rows, where 1 is as far as they usually get from each other."""
    nearest_rows: tuple[MeasuredRow, ...]
    """The measured rows most like the proposal."""
    alternatives: tuple[Alternative, ...]
    """Distinct other proposals."""
    models: tuple[str, ...]
    """The chosen subset of models."""
    model: Blend
    """Their blend, which predicts every output."""
    ranking: tuple[Verdict, ...]
    """The chosen subset and each model alone, best first."""
    dropped: dict[str, float] = {}
    """The models that left before the ranking, each with its error until then as a multiple of the best one's."""
    held_out_mae: dict[str, float]
    """The blend's mean absolute error on rows that it was not fitted to."""
    influence: dict[str, dict[str, float]]
    """By output and input, the mean change when that input alone is drawn anew, in standard deviations."""
    history: tuple[Milestone, ...]
    """The best subset and the best inputs as the run went on."""
    notes: tuple[str, ...]
    """What was read, set aside or inferred."""
    advice: tuple[str, ...]
    """What limits the answer, and the field that changes it."""
    plots: Plots = Field(exclude=True)

    def acceptable(self) -> bool:
        return self.status == "reached"

    def summary(self) -> Sequence[Block]:
        facts: dict[str, object] = {"Status": self.status}
        for name, value in self.predicted.items():
            goal = f" (goal: {self.goals[name]})" if name in self.goals else ""
            facts[name] = _plus_or_minus(value, self.uncertainty[name]) + goal
        facts |= {"Intervals": f"hold {self.confidence:.0%} of held-out measurements", "Models": self.model.describe()}
        return [Facts(facts), *self.advice, self._proposals(), self._nearest(shown=3), *self.notes]

    def sections(self) -> Sequence[Section]:
        ranking = Grid(
            ["models", "regret", "error", "score"],
            [[" + ".join(each.models), each.regret, each.error, each.score] for each in self.ranking],
            "Ranking",
        )
        legend = "In standard deviations. Regret is how much worse the held-out row picked for a goal is than the best."
        early = Grid(["model", "error, as a multiple of the best"], list(self.dropped.items()), "Dropped early")
        dropped = [early] if self.dropped else []
        proposals = [self.inputs | self.predicted, *(each.inputs | each.predicted for each in self.alternatives)]
        return [
            Section("The proposal among the measured rows", self.plots.among_rows(proposals)),
            Section("Each input's effect", self.plots.effects(self.inputs | self.predicted, self.influence)),
            Section("The models", [legend, ranking, *dropped, *self.plots.held_out(), self._history()]),
        ]

    def tables(self) -> Mapping[str, Grid]:
        header = [*self.inputs, *self.predicted, *(f"{name} (uncertainty)" for name in self.predicted)]
        rows = [
            [*each.inputs.values(), *each.predicted.values(), *each.uncertainty.values()]
            for each in self._all_proposals()
        ]
        nearest = [[each.row, each.distance, *each.values.values()] for each in self.nearest_rows]
        return {
            "proposals": Grid(header, rows),
            "nearest-rows": Grid(["row", "distance", *self.inputs, *self.predicted], nearest),
        }

    def _all_proposals(self) -> list[Alternative]:
        first = Alternative(inputs=self.inputs, predicted=self.predicted, uncertainty=self.uncertainty)
        return [first, *self.alternatives]

    def _proposals(self) -> Grid:
        proposals = self._all_proposals()
        rows: list[list[object]] = [[name, *(each.inputs[name] for each in proposals)] for name in self.inputs]
        rows += [
            [name, *(_plus_or_minus(each.predicted[name], each.uncertainty[name]) for each in proposals)]
            for name in self.predicted
        ]
        others = (f"alternative {number}" for number in range(1, len(proposals)))
        return Grid(["column", "proposal", *others], rows, "Inputs to try")

    def _nearest(self, shown: int) -> Grid:
        nearest = self.nearest_rows[:shown]
        rows = [[name, *(each.values[name] for each in nearest)] for name in (*self.inputs, *self.predicted)]
        return Grid(["column", *(f"row {each.row}" for each in nearest)], rows, "Nearest measured rows, counted from 0")

    def _history(self) -> Grid:
        header = ["", *(" + ".join(each.models) for each in self.history)]
        rows = [
            [name, *((each.inputs | each.predicted)[name] for each in self.history)]
            for name in self.inputs | self.predicted
        ]
        return Grid(
            header, [["score", *(each.score for each in self.history)], *rows], "Best subset and inputs over the run"
        )


def _plus_or_minus(value: float, width: float) -> str:
    """Two digits of the width, and the value to the same place."""
    place = 1 - math.floor(math.log10(max(width, 1e-8 * abs(value)) or 1))
    return f"{round(value, place):.10g} ± {round(width, place):.10g}"
