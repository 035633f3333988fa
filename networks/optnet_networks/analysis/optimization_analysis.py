"""The orchestrator of optimization analysis: create models, select a subset, optimize over it."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

import optnet
from optnet import FloatArray, Node, calls, serves
from optnet_nodes.regression import RegressionProblem
from optnet_nodes.search import Budget

from .contract import Outcomes, ParameterProblem, ParameterResult, Trials
from .creation import ModelPool
from .findings import findings
from .goals import Goal, Targets
from .request import AnalysisProblem
from .result import AnalysisResult, Milestone
from .study import Study, set_up
from .subset_selection import SubsetChoice, SubsetProblem
from .surrogate import Surrogate

_START_ROWS = 500


class OptimizationAnalysis(Node):
    """From a table of measurements, finds the inputs that give the outputs wanted."""

    evaluations: PositiveInt = 6000
    """The most trials in the search for one proposal."""
    separation: PositiveFloat = 0.25
    """The least distance between proposals, with each input measured in its range and weighted by its influence."""

    create = calls(RegressionProblem, ModelPool)
    select = calls(SubsetProblem, SubsetChoice)
    optimize = calls(ParameterProblem, ParameterResult)

    @serves
    def analyse(self, problem: AnalysisProblem) -> AnalysisResult:
        study = set_up(problem)
        optnet.progress("creating models", 0, 3)
        pool = self.create(study.regression())
        optnet.progress("selecting models", 1, 3)
        known = [study.names.index(name) for name in study.goals if name in study.names]
        choice = self.select(
            SubsetProblem(evidence=pool.evidence, goals=study.goals, known=study.points[pool.evidence.rows][:, known])
        )
        starts = _promising_rows(study)
        history: tuple[Milestone, ...] = ()
        for leader in choice.leaders:
            optnet.progress(f"optimizing over {' + '.join(leader.models)}", 2, 3, leader.score)
            surrogate = Surrogate.build(study, pool, leader.models, problem.reach, problem.caution)
            is_last = leader is choice.leaders[-1]
            # A subset that is already beaten gets a short search, which the next one starts from.
            effort = (self.evaluations, problem.alternatives) if is_last else (1 + self.evaluations // 8, 0)
            found = self._search(surrogate, starts, *effort)
            if not found.best.trusted:
                # The request rules out all inputs near the data: do the best at the least distance that it allows.
                least = float(surrogate.remoteness(found.best.values[None])[0])
                surrogate = surrogate.replace(reach=np.hypot(least, problem.reach))
                found = self._search(surrogate, np.vstack([found.best.values, starts]), *effort)
            best = found.best
            starts = np.vstack([best.values, starts])
            history += (
                Milestone(models=leader.models, score=leader.score, inputs=best.inputs, predicted=best.outputs),
            )
            result = findings(surrogate, found, choice, history, problem.confidence, problem.reach)
            optnet.best_so_far(result)
            if optnet.stopping():
                break
        return result

    @serves
    def evaluate(self, trials: Trials[Surrogate]) -> Outcomes:
        return trials.subject.outcomes(trials.values)

    def _search(self, surrogate: Surrogate, starts: FloatArray, evaluations: int, alternatives: int) -> ParameterResult:
        study = surrogate.study
        weighted = zip(study.inputs, surrogate.relevance**2, strict=True)
        return self.optimize(
            ParameterProblem(
                inputs=tuple(given.replace(importance=weight) for given, weight in weighted),
                outputs=study.outputs,
                goals=_with_tolerances(surrogate),
                constraints=study.constraints,
                subject=surrogate,
                starts=starts,
                budget=Budget(evaluations=evaluations, stagnation=1 + evaluations // 3),
                polish=True,
                alternatives=alternatives,
                separation=self.separation,
            )
        )


def _with_tolerances(surrogate: Surrogate) -> dict[str, Goal]:
    """A value counts as met within the models' own error, so that a plateau estimated a little off is not lost."""
    study = surrogate.study
    goals = dict(study.goals)
    for name, error, spread in zip(study.outputs, surrogate.uncertainty.usual, study.measured.std(axis=0), strict=True):
        if name in goals and goals[name].is_value and goals[name].tolerance is None:
            goals[name] = goals[name].replace(tolerance=np.clip(error, 0.01 * spread, 0.05 * spread))
    return goals


def _promising_rows(study: Study) -> FloatArray:
    """The inputs of the rows that come nearest the goals, and of an even sample of the others."""
    columns = [study.table.index(name) for name in study.goals]
    order = np.argsort(
        Targets.of(study.goals).cost(np.hstack([study.points, study.measured])[:, columns]), kind="stable"
    )
    return np.asarray(study.points[np.append(order[:_START_ROWS], order[_START_ROWS :: 1 + len(order) // _START_ROWS])])
