"""The orchestrator that turns inputs and goals into searches, and candidates into trials."""

from functools import partial
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

import optnet
from optnet import InputError, Node, calls, serves
from optnet_nodes.search import Budget, Candidates, Scores, SearchRequest, SearchResult

from .contract import Outcomes, ParameterProblem, ParameterResult, Proposal, Trials
from .polish import polished
from .rating import Rated, RatingRound
from .region import Floats


class ParameterOptimization(Node):
    """Finds the inputs at which an evaluator's outputs meet goals, with any search node."""

    max_starts: PositiveInt = 40
    """How many starts a search is given. If a problem has more, all are evaluated and the best go on."""
    polished_starts: NonNegativeInt = 2
    """From how many of the best starts polishing sets out, besides the search's answer."""

    search = calls(SearchRequest, SearchResult)
    evaluate = calls(Trials, Outcomes)

    @serves
    def optimize(self, problem: ParameterProblem[Any]) -> ParameterResult:
        found: list[tuple[float, Proposal]] = []
        evaluations = 0
        for _ in range(1 + problem.alternatives):
            round_ = RatingRound(problem=problem, taken=np.array([proposal.values for _, proposal in found]))
            best, spent = self._solve(round_)
            evaluations += spent
            if np.isnan(best.scores[0]):
                raise InputError("the evaluator gave no finite outputs for the best inputs found")
            proposal = round_.proposal(best)
            acceptable = proposal.trusted and not proposal.unmet
            if acceptable or not found:
                found.append((best.scores[0], proposal))
            if not acceptable or optnet.stopping():
                break
        # A later search, kept away from the first answer, may well find a better one.
        first, *others = (proposal for _, proposal in sorted(found, key=lambda entry: entry[0]))
        return ParameterResult(
            status="reached" if first.trusted and not first.unmet else "unreachable",
            best=first,
            alternatives=tuple(others),
            evaluations=evaluations,
        )

    @serves
    def score(self, candidates: Candidates[RatingRound]) -> Scores:
        round_ = candidates.subject
        points, allowed = round_.region.decode(candidates.values)
        scores = np.full(len(points), np.inf)
        if not allowed.any():
            return Scores(values=scores)
        rated = round_.rate(points[allowed], self.evaluate)
        scores[allowed] = rated.scores
        return Scores(values=scores, work=rated.work)

    def _solve(self, round_: RatingRound) -> tuple[Rated, int]:
        """The best trial of one search, and the evaluations that it took."""
        anchor = round_.region.anchor()[None]
        if not len(round_.region.free):
            return round_.rate(anchor, self.evaluate), 1
        if round_.problem.polish:
            return self._solve_with_polish(round_, anchor)
        starts, screened = self._starts(round_, anchor)
        leaders, searched = self._search(round_, starts, round_.problem.budget)
        return round_.rate(leaders[:1], self.evaluate), screened + searched + 1

    def _solve_with_polish(self, round_: RatingRound, anchor: Floats) -> tuple[Rated, int]:
        """A value leaves only a thin shell of inputs, along which a strict search hardly moves: that one comes last."""
        rate, budget = partial(round_.rate, evaluate=self.evaluate), round_.problem.budget
        lenient = round_.replace(lenient=True)
        starts, screened = self._starts(lenient, anchor)
        leaders, explored = self._search(lenient, starts, budget)
        descents = [polished(round_, rate, point, False) for point in (leaders[0], *starts[: self.polished_starts])]
        descents += [polished(round_, rate, trial.points[0], True) for trial, _ in descents]
        starts, rescreened = self._starts(round_, anchor)
        starts = np.vstack([*(trial.points for trial, _ in descents), leaders, starts])
        shorter = budget.replace(evaluations=budget.evaluations and 1 + budget.evaluations // 4)
        leaders, searched = self._search(round_, starts, shorter)
        best, last = polished(round_, rate, leaders[0], True)
        return best, screened + explored + rescreened + searched + last + sum(count for _, count in descents)

    def _search(self, round_: RatingRound, starts: Floats, budget: Budget) -> tuple[Floats, int]:
        """The best few rows of inputs, best first, and the evaluations spent."""
        region = round_.region
        request = SearchRequest(space=region.space(), subject=round_, starts=region.encode(starts), budget=budget)
        found = self.search(request)
        points, allowed = region.decode(found.leaders.values if found.leaders else found.best[None])
        return (points[allowed] if allowed.any() else region.anchor()[None]), found.evaluations

    def _starts(self, round_: RatingRound, anchor: Floats) -> tuple[Floats, int]:
        """The rows of inputs to try first, and the evaluations spent on choosing them."""
        region, given = round_.region, round_.problem.starts
        # Under constraints one start is sure to obey them, however few of the search's own candidates do.
        points = anchor if region.constraints else anchor[:0]
        if given is not None:
            moved, allowed = region.decode(region.encode(given))
            points = np.vstack([moved[allowed], points])
        if len(points) <= self.max_starts:
            return points, 0
        points = np.unique(points, axis=0)
        order = np.argsort(round_.rate(points, self.evaluate).scores, kind="stable")
        return points[order[: self.max_starts]], len(points)
