"""One number that ranks trials: first by being allowed, then by meeting the goals, then by minima and maxima."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from optnet import BoolArray, FloatArray, InputError, Message

from .contract import Outcomes, ParameterProblem, Proposal, Trials
from .goals import Targets
from .region import Region

_TIER = 2000.0
"""More than the span of arcsinh, which keeps the order within a tier without bounding what it ranks."""
_DOUBT_WHEN_UNMET = 0.1
Evaluate = Callable[[Trials[Any]], Outcomes]


class Rated(NamedTuple):
    """A batch of trials with their outcomes and scores."""

    points: FloatArray
    outputs: FloatArray
    wanted: FloatArray
    """The inputs and outputs that have goals, in the goals' order."""
    doubt: FloatArray
    excess: FloatArray
    """How far outside the trusted region, or inside another proposal's distance; at most 0 if neither."""
    scores: FloatArray
    work: float

    def best(self) -> "Rated":
        """The batch of the best trial alone."""
        row = [int(np.argmin(np.nan_to_num(self.scores, nan=np.inf)))]
        return Rated._make([*(column[row] for column in self[:-1]), self.work])


class RatingRound(Message):
    """One search: the problem, and the earlier proposals to stay away from."""

    problem: ParameterProblem[Any]
    taken: FloatArray
    penalty: float | None = None
    """If given, limits are not kept but cost this much per unit, which lets a search slide along them."""

    @cached_property
    def region(self) -> Region:
        return Region(self.problem.inputs, self.problem.constraints)

    @cached_property
    def targets(self) -> Targets:
        return Targets.of(self.problem.goals)

    @cached_property
    def goal_columns(self) -> list[int]:
        names = [*(given.name for given in self.problem.inputs), *self.problem.outputs]
        return [names.index(name) for name in self.problem.goals]

    def outcomes(self, points: FloatArray, evaluate: Evaluate) -> Outcomes:
        """Evaluate rows of inputs that obey the constraints."""
        outcomes = evaluate(Trials(values=points, subject=self.problem.subject))
        expected = (len(points), len(self.problem.outputs))
        if outcomes.values.shape != expected:
            raise InputError(
                f"the evaluator gave values of shape {outcomes.values.shape}; expected {expected}, "
                "a row per trial and a column per output"
            )
        return outcomes

    def rate(self, points: FloatArray, evaluate: Evaluate) -> Rated:
        return self.rated(points, self.outcomes(points, evaluate))

    def rated(self, points: FloatArray, outcomes: Outcomes) -> Rated:
        wanted = np.hstack([points, outcomes.values])[:, self.goal_columns]
        doubt = np.zeros(len(points)) if outcomes.doubt is None else outcomes.doubt
        excess = np.full(len(points), -1.0) if outcomes.excess is None else outcomes.excess
        if len(self.taken):
            nearest = self.region.distances(points, self.taken).min(axis=1)
            excess = np.maximum(excess, 1 - nearest / self.problem.separation)
        return Rated(points, outcomes.values, wanted, doubt, excess, self._scores(wanted, doubt, excess), outcomes.work)

    def proposal(self, trial: Rated) -> Proposal:
        met: BoolArray = self.targets.met(trial.wanted[0])
        return Proposal(
            inputs=self.region.named(trial.points[0]),
            outputs=dict(zip(self.problem.outputs, trial.outputs[0].tolist(), strict=True)),
            unmet=tuple(name for name, is_met in zip(self.problem.goals, met, strict=True) if not is_met),
            trusted=bool(trial.excess[0] <= 0),
            values=trial.points[0],
        )

    @np.errstate(invalid="ignore")  # an infinite output is a failed trial, like NaN
    def _scores(self, wanted: FloatArray, doubt: FloatArray, excess: FloatArray) -> FloatArray:
        targets = self.targets
        miss, met = targets.miss(wanted), targets.met(wanted).all(axis=1)
        if self.penalty is not None:
            return targets.objective(wanted) + doubt + self.penalty * (miss + np.maximum(excess, 0))
        cost = targets.objective(wanted) + targets.firmness * miss + doubt
        scores = np.where(met, np.arcsinh(cost), _TIER + np.arcsinh(miss + _DOUBT_WHEN_UNMET * doubt))
        scores = np.where(excess > 0, 2 * _TIER + np.arcsinh(excess), scores)
        return np.where(np.isfinite(cost), scores, np.nan)
