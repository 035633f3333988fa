"""What stands in for the real system: a blend of models, its uncertainty, and the region in which it is trusted."""

from functools import cached_property
from typing import Self

import numpy as np

import optnet
from optnet import FloatArray, Message
from optnet_nodes.regression import Encoding

from .blend import Blend, blend_weights, opinions
from .contract import Outcomes
from .creation import ModelPool
from .goals import Targets
from .patterns import levels_of
from .study import Study
from .support import Metric, Support
from .uncertainty import Uncertainty, credibility, disagreement

_SUPPORT_ROWS = 5000
_PROBED_ROWS = 200
_NUDGE = 0.04
"""In standard deviations of the inputs."""
_LIMIT_RISK = 2.0
"""A unit of spread at a goal's limit costs as much as this many units of a minimum or maximum."""


class Surrogate(Message):
    """Its methods take rows of inputs as the optimizer writes them."""

    study: Study
    pool: ModelPool
    blend: Blend
    says: FloatArray
    """By output and model of the pool, its weight in the disagreement, whether or not it is in the blend."""
    unseen: FloatArray
    """The blend's predictions for the rows of the evidence."""
    influence: FloatArray
    """By input and output: the mean change when the input alone is drawn anew, in standard deviations."""
    nudge: FloatArray | None
    """Per input, how far beside a point to look for a step. None if the blend has none."""
    support: Support
    uncertainty: Uncertainty
    reach: float
    caution: float

    @classmethod
    def build(cls, study: Study, pool: ModelPool, names: tuple[str, ...], reach: float, caution: float) -> Self:
        evidence = pool.evidence
        subset = np.isin(evidence.names, names)
        order = optnet.rng().permutation(len(study.units))
        encoding = Encoding.learn(study.table, study.names, np.arange(len(order)))
        blend = Blend(
            encoding=encoding,
            targets=study.outputs,
            names=names,
            members=tuple(tuple(models[j] for j in np.flatnonzero(subset)) for models in pool.models),
            weights=blend_weights(evidence.predicted[..., subset], evidence.measured),
        )
        influence = _influence(study, blend, study.table.values[order[:_PROBED_ROWS], : len(study.inputs)])
        relevance = _relevance(influence)[encoding.owners]
        unseen = evidence.unseen(subset)
        held_out = Metric(transform=np.diag(relevance), rows=encoding.encode(study.table, evidence.rows))
        says = credibility(evidence.predicted - evidence.measured[..., None])
        disagreements = disagreement(evidence.predicted, unseen, says)
        kept, probed = order[:_SUPPORT_ROWS], study.points[order[: 2 * _PROBED_ROWS]]
        nudge = _NUDGE * study.points.std(axis=0) * [given.kind == "real" and not given.steps for given in study.inputs]
        jumps = _jumps(study, blend, probed, blend.predict_rows(study.as_table(probed)), nudge)
        return cls(
            study=study,
            pool=pool,
            blend=blend,
            says=says,
            unseen=unseen,
            influence=influence,
            nudge=nudge if (jumps > np.abs(unseen - evidence.measured).mean(axis=0) / 2).any() else None,
            support=Support.around(encoding.encode(study.table, kept), study.units[kept], relevance),
            uncertainty=Uncertainty.learn(
                held_out, unseen - evidence.measured, disagreements, study.units[evidence.rows]
            ),
            reach=reach,
            caution=caution,
        )

    @property
    def relevance(self) -> FloatArray:
        """Per input, how much it matters, from 0 to 1."""
        return _relevance(self.influence)

    def intervals(self, points: FloatArray, confidence: float) -> tuple[FloatArray, FloatArray]:
        """The outputs, and the half width of an interval around each."""
        predicted, x, unsure = self._predict(points)
        measured = self.study.measured
        # No held-out row shows how the models err beyond the measured outputs, where a search for the most goes.
        beyond = np.abs(predicted - np.clip(predicted, measured.min(axis=0), measured.max(axis=0))) / measured.std(
            axis=0
        )
        return predicted, self.uncertainty.half_widths(x, unsure, confidence) * (1 + beyond)

    def _predict(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The outputs, the encoded points, and by how much models or nearby points disagree."""
        table = self.study.as_table(points)
        each = opinions(self.pool.models, (self._shares + self.says) > 0, table)
        predicted = (each * self._shares).sum(axis=2)
        unsure = disagreement(each, predicted, self.says)
        if self.nudge is not None:
            unsure += _jumps(self.study, self.blend, points, predicted, self.nudge)
        return predicted, self.blend.encoding.encode(table), unsure

    def encode(self, points: FloatArray) -> FloatArray:
        return self.blend.encoding.encode(self.study.as_table(points))

    def remoteness(self, points: FloatArray) -> FloatArray:
        """The distance from the data. Between an experiment's levels, or a fixed input's neighbours, there is none."""
        moved = points.copy()
        for j, levels in self._bridged.items():
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, points[:, j])]
            moved[:, j] = np.where((levels[0] < points[:, j]) & (points[:, j] < levels[-1]), nearest, points[:, j])
        return self.support.remoteness(self.encode(moved))

    def outcomes(self, points: FloatArray) -> Outcomes:
        predicted, x, unsure = self._predict(points)
        return Outcomes(
            values=predicted,
            doubt=self.caution * self._risk(predicted, self.uncertainty.spread(x, unsure)),
            excess=(self.remoteness(points) if self._bridged else self.support.remoteness(x)) / self.reach - 1,
            work=len(points) * len(self.study.units) / 20,
        )

    def _risk(self, predicted: FloatArray, spread: FloatArray) -> FloatArray:
        """The spread counts most for a value, less and less inside a range, and half for a minimum or maximum."""
        columns, targets = self._output_goals
        values, spread = predicted[:, columns], spread[:, columns]
        room = np.maximum(np.minimum(values - targets.low, targets.high - values), 0)
        # A search goes where the models err in its favour, so more than the usual spread costs with its square.
        unusual = np.maximum(spread / self.uncertainty.usual[columns], 1)
        shares = _LIMIT_RISK * unusual * np.exp(-room / spread) + np.abs(targets.sign) / 2
        return np.asarray((spread * shares) @ targets.weight)

    @cached_property
    def _shares(self) -> FloatArray:
        """The blend's weights, by output and model of the pool."""
        shares = np.zeros_like(self.says)
        shares[:, np.isin(self.pool.evidence.names, self.blend.names)] = self.blend.weights
        return shares

    @cached_property
    def _output_goals(self) -> tuple[list[int], Targets]:
        goals = {name: goal for name, goal in self.study.goals.items() if name in self.study.outputs}
        return [self.study.outputs.index(name) for name in goals], Targets.of(goals)

    @cached_property
    def _bridged(self) -> dict[int, FloatArray]:
        columns = zip(self.study.inputs, self.study.points.T, strict=True)
        found = {
            j: np.unique(cells) if given.low == given.high else levels_of(cells)
            for j, (given, cells) in enumerate(columns)
            if not given.levels and not given.steps
        }
        return {j: levels for j, levels in found.items() if levels is not None}


def _jumps(study: Study, blend: Blend, points: FloatArray, predicted: FloatArray, nudge: FloatArray) -> FloatArray:
    """A second difference: next to nothing on a slope, and a step's height beside it, whose place is unsure."""
    beside = blend.predict_rows(study.as_table(np.vstack([points + nudge, points - nudge])))
    return np.asarray(np.abs(beside[: len(points)] + beside[len(points) :] - 2 * predicted))


def _influence(study: Study, blend: Blend, rows: FloatArray) -> FloatArray:
    """`rows` are in random order, so each takes its new value from the one before."""

    def predict(values: FloatArray) -> FloatArray:
        return blend.predict_rows(study.table.replace(names=study.names, values=values))

    usual = predict(rows)
    changes = []
    for j in range(rows.shape[1]):
        changed = rows.copy()
        changed[:, j] = np.roll(rows[:, j], 1)
        changes.append(np.abs(predict(changed) - usual).mean(axis=0))
    return np.asarray(np.array(changes) / study.measured.std(axis=0))


def _relevance(influence: FloatArray) -> FloatArray:
    strongest = influence.max(axis=1)
    return np.asarray(np.sqrt(strongest / strongest.max()) if strongest.any() else np.ones(len(strongest)))
