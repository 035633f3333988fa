"""From the optimizer's answer to the result: uncertainty, nearest rows, effects and advice."""

import math
from itertools import compress

import numpy as np

from optnet import FloatArray
from optnet_nodes.tables import Table
from optnet_nodes.tables.names import counted

from .charts import InputSweep, Plots
from .contract import ParameterResult, Proposal
from .creation import Evidence
from .result import Alternative, AnalysisResult, MeasuredRow, Milestone
from .subset_selection import SubsetChoice
from .surrogate import Surrogate

_NEAREST_ROWS = 5
_PLOTTED_ROWS = 1500
_PLOTTED_INPUTS = 15
_SWEEP_POINTS = 41
_AT_THE_EDGE = 0.99
_UNPREDICTABLE = 0.9
"""The share of an output's variance that is left unexplained when the inputs say next to nothing about it."""


def findings(
    surrogate: Surrogate,
    found: ParameterResult,
    choice: SubsetChoice,
    history: tuple[Milestone, ...],
    confidence: float,
    reach: float,
) -> AnalysisResult:
    """`reach` is the user's; the surrogate's is greater where the request left no inputs within it."""
    study, evidence, best = surrogate.study, surrogate.pool.evidence, found.best
    remoteness = float(surrogate.remoteness(best.values[None])[0])
    confidence = min(confidence, len(evidence.rows) / (len(evidence.rows) + 1))  # all that so few rows can show

    def with_uncertainty(proposal: Proposal) -> Alternative:
        widths = surrogate.intervals(proposal.values[None], confidence)[1][0]
        return Alternative(inputs=proposal.inputs, predicted=proposal.outputs, uncertainty=_by(study.outputs, widths))

    return AnalysisResult(
        status=found.status if remoteness <= reach * (1 + 1e-9) else "unreachable",
        **with_uncertainty(best).field_values(),
        confidence=confidence,
        goals={name: str(goal) for name, goal in study.goals.items()},
        unmet=best.unmet,
        remoteness=remoteness,
        nearest_rows=_nearest_rows(surrogate, best.values),
        alternatives=tuple(map(with_uncertainty, found.alternatives)),
        models=surrogate.blend.names,
        model=surrogate.blend,
        ranking=tuple(sorted({*choice.singles, *choice.leaders}, key=lambda verdict: (verdict.score, verdict.models))),
        held_out_mae=_by(study.outputs, surrogate.uncertainty.usual),
        dropped=surrogate.pool.dropped,
        influence={name: _by(study.names, row) for name, row in zip(study.outputs, surrogate.influence.T, strict=True)},
        history=history,
        notes=study.notes,
        advice=_advice(surrogate, best, remoteness, reach),
        plots=_plots(surrogate, best.values, evidence, confidence),
    )


def _by(names: tuple[str, ...], values: FloatArray) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))


def _advice(surrogate: Surrogate, best: Proposal, remoteness: float, reach: float) -> tuple[str, ...]:
    measured = surrogate.pool.evidence.measured
    unrelated = (surrogate.unseen - measured).var(axis=0) > _UNPREDICTABLE * measured.var(axis=0)
    advice = [
        f"The inputs hardly predict {name!r}, so they cannot steer it. If it is itself set, leave it out of `outputs`."
        for name in compress(surrogate.study.outputs, unrelated)
    ]
    if best.unmet:
        nearest = ", ".join(f"{name} = {(best.inputs | best.outputs)[name]:.5g}" for name in best.unmet)
        advice.append(f"No inputs near the data meet the {counted('goal', best.unmet)}. Nearest reachable: {nearest}.")
    if remoteness > reach * (1 + 1e-9):
        advice.append(
            f"The fixed values, bounds and constraints leave no inputs near the data: the proposal is {remoteness:.1f} "
            f"times as far from it as rows are from each other. Set reach={math.ceil(remoteness)} to accept that."
        )
    elif remoteness > _AT_THE_EDGE * reach and (
        best.unmet or any(goal.direction for goal in surrogate.study.goals.values())
    ):
        advice.append("The proposal lies at the edge of the data. A greater `reach` lets the models extrapolate.")
    return tuple(advice)


def _nearest_rows(surrogate: Surrogate, point: FloatArray) -> tuple[MeasuredRow, ...]:
    study = surrogate.study
    offsets = surrogate.blend.encoding.encode(study.table) - surrogate.encode(point[None])
    distances = np.linalg.norm(offsets, axis=1)
    return tuple(
        MeasuredRow(
            row=study.source_rows[row],
            distance=distances[row],
            values={name: _cells(study.table, name, slice(row, row + 1))[0] for name in study.table.names},
        )
        for row in np.argsort(distances, kind="stable")[:_NEAREST_ROWS]
    )


def _cells(table: Table, name: str, rows: slice) -> tuple[float | str | None, ...]:
    levels = table.levels.get(name)
    cells = table.values[rows, table.index(name)].tolist()
    return tuple(None if math.isnan(cell) else levels[int(cell)] if levels else cell for cell in cells)


def _plots(surrogate: Surrogate, point: FloatArray, evidence: Evidence, confidence: float) -> Plots:
    study = surrogate.study
    order = np.argsort(-surrogate.relevance, kind="stable")[:_PLOTTED_INPUTS]
    sweeps = [_sweep(surrogate, point, j, confidence) for j in order]
    shown, held = (slice(None, None, 1 + len(rows) // _PLOTTED_ROWS) for rows in (study.units, evidence.rows))
    return Plots(
        outputs=study.outputs,
        columns={name: _cells(study.table, name, shown) for name in (*(each.name for each in sweeps), *study.outputs)},
        sweeps=tuple(sweeps),
        measured=evidence.measured[held],
        unseen=surrogate.unseen[held],
    )


def _sweep(surrogate: Surrogate, point: FloatArray, j: int, confidence: float) -> InputSweep:
    given, cells = surrogate.study.inputs[j], np.append(surrogate.study.points[:, j], point[j])
    if given.levels:
        values = np.arange(len(given.levels), dtype=float)
    else:
        values = np.array(given.steps) if given.steps else np.linspace(cells.min(), cells.max(), _SWEEP_POINTS)
        values = np.unique(np.append(np.rint(values) if given.kind == "integer" else values, point[j]))
    points = np.tile(point, (len(values), 1))
    points[:, j] = values
    predicted, half_widths = surrogate.intervals(points, confidence)
    return InputSweep(
        name=given.name,
        values=given.levels or tuple(values.tolist()),
        predicted=predicted,
        half_widths=half_widths,
        supported=surrogate.remoteness(points) <= max(1.0, surrogate.reach),
    )
