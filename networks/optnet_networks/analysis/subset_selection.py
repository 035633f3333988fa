"""Model selection for optimization: which models, blended, lead to the best choices among rows they never saw."""

from functools import cached_property

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

import optnet
from optnet import BoolArray, FloatArray, IntArray, Message, Node, calls, serves
from optnet_nodes.search import BinarySpace, Candidates, Scores, SearchRequest, SearchResult

from .creation import Evidence
from .goals import Goal, Targets

_LARGEST_FIELD = 100


class SubsetProblem(Message):
    """Evidence, and the goals for which the models are wanted."""

    evidence: Evidence
    goals: dict[str, Goal]
    """First those on targets of the evidence, in its order, then one per column of `known`."""
    known: FloatArray
    """Per row of the evidence, the inputs that have goals."""

    def wanted(self, outputs: FloatArray) -> FloatArray:
        """Per row of the evidence, what the goals are about, if the targets were these."""
        return np.hstack([outputs[:, [name in self.goals for name in self.evidence.targets]], self.known])


class Verdict(Message):
    """How a subset of the models fared. The figures are in standard deviations of the outputs."""

    models: tuple[str, ...]
    regret: float
    """By how much the held-out row that it picks for a goal is measured to be worse than the best on offer."""
    error: float
    """Its mean absolute error on held-out rows."""
    score: float
    """Regret and error together, with a charge for each model. The lowest wins."""


class SubsetChoice(Message):
    """The subsets that led as models were added, the winner last, and each model's own verdict."""

    leaders: tuple[Verdict, ...]
    singles: tuple[Verdict, ...]


class Contests(Message):
    """Small optimization problems whose true answers are known: goals like the user's, over held-out rows."""

    problem: SubsetProblem
    fields: IntArray
    """Per contest, the rows to choose from."""
    shifts: FloatArray
    """Per contest, how far each goal's limits are moved."""

    @cached_property
    def true_costs(self) -> FloatArray:
        return self.costs(self.problem.evidence.measured)

    def costs(self, outputs: FloatArray) -> FloatArray:
        """By contest and row on offer, if the outputs were these."""
        targets = Targets.of(self.problem.goals)
        values = self.problem.wanted(outputs)[self.fields] - self.shifts[:, None]
        return targets.cost(values) / targets.firmness


class SubsetSelection(Node):
    """Searches subsets of models, and judges each by optimizing over it on evidence that it was not fitted to."""

    contests: PositiveInt = 600
    """How many small optimization problems each subset has to solve."""
    model_charge: NonNegativeFloat = 0.01
    """The share by which one more model must improve the score."""

    search = calls(SearchRequest, SearchResult)

    @serves
    def select(self, problem: SubsetProblem) -> SubsetChoice:
        contests = self._draw(problem)
        size = len(problem.evidence.names)
        singles = np.eye(size, dtype=bool)
        found = self.search(SearchRequest(space=BinarySpace(size=size), subject=contests, starts=singles))
        verdicts = [self._judge(contests, subset) for subset in singles]
        leaders = [min(verdicts, key=lambda verdict: verdict.score)]
        if found.score < leaders[0].score:
            leaders.append(self._judge(contests, found.best))
        return SubsetChoice(leaders=tuple(leaders), singles=tuple(verdicts))

    @serves
    def evaluate(self, subsets: Candidates[Contests]) -> Scores:
        scores = [self._judge(subsets.subject, subset).score if subset.any() else np.inf for subset in subsets.values]
        return Scores(values=np.array(scores), work=len(scores) * subsets.subject.fields.size / 30)

    def _judge(self, contests: Contests, subset: BoolArray) -> Verdict:
        evidence = contests.problem.evidence
        predicted = evidence.unseen(subset)
        truth = contests.true_costs
        picked = truth[np.arange(len(truth)), contests.costs(predicted).argmin(axis=1)]
        regret = float((picked - truth.min(axis=1)).mean())
        goals, spreads = contests.problem.goals, zip(evidence.targets, evidence.measured.std(axis=0), strict=True)
        scales = [(goals[name].scale if name in goals else spread) or 1.0 for name, spread in spreads]
        error = float((np.abs(predicted - evidence.measured) / scales).mean())
        return Verdict(
            models=tuple(name for name, chosen in zip(evidence.names, subset, strict=True) if chosen),
            regret=regret,
            error=error,
            score=(regret + error) * (1 + self.model_charge * (subset.sum() - 1)),
        )

    def _draw(self, problem: SubsetProblem) -> Contests:
        """Each contest asks for what some row measured, most often a row that comes near the user's goals."""
        rng = optnet.rng()
        targets = Targets.of(problem.goals)
        values = problem.wanted(problem.evidence.measured)
        by_miss = np.argsort(targets.miss(values), kind="stable")
        asked = values[by_miss[(rng.random(self.contests) ** 2 * len(values)).astype(int)]]
        width = min(_LARGEST_FIELD, max(2, len(values) // 4))
        return Contests(
            problem=problem,
            fields=rng.integers(len(values), size=(self.contests, width)),
            shifts=asked - np.clip(asked, targets.low, targets.high),
        )
