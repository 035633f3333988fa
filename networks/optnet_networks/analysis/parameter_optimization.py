"""The orchestrator that turns inputs and goals into searches, and candidates into trials."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

import optnet
from optnet import FloatArray, InputError, Node, calls, serves
from optnet_nodes.search import Budget, Candidates, Scores, SearchRequest, SearchResult

from .contract import Outcomes, ParameterProblem, ParameterResult, Proposal, Trials
from .polish import polished
from .rating import Rated, RatingRound

_BUDGET_PER_START = 1000
_FIRM, _SOFT = 4.0, 1.5
"""One holds a search near the limits; the other lets it cross ground that breaks them, to a better minimum."""


class _Starts(NamedTuple):
    """Rows of inputs to try first, with their outcomes where they are too many to try in every search."""

    points: FloatArray
    outcomes: Outcomes | None

    def best(self, round_: RatingRound, count: int) -> FloatArray:
        if self.outcomes is None:
            return self.points
        return self.points[np.argsort(round_.rated(self.points, self.outcomes).scores, kind="stable")[:count]]


class ParameterOptimization(Node):
    """Finds the inputs at which an evaluator's outputs meet goals, with any search node."""

    max_starts: PositiveInt = 40
    """How many starts a search is given. If a problem has more, all are evaluated and the best go on."""
    polished_starts: NonNegativeInt = 2
    """From how many of the best starts polishing sets out, besides the search's answer; fewer on a small budget."""

    search = calls(SearchRequest, SearchResult)
    evaluate = calls(Trials, Outcomes)

    @serves
    def optimize(self, problem: ParameterProblem[Any]) -> ParameterResult:
        found: list[tuple[float, Proposal]] = []
        starts = self._starts(RatingRound(problem=problem, taken=np.empty(0)))
        evaluations = len(starts.points) if starts.outcomes else 0
        for _ in range(1 + problem.alternatives):
            round_ = RatingRound(problem=problem, taken=np.array([proposal.values for _, proposal in found]))
            best, spent = self._solve(round_, starts)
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

    def _solve(self, round_: RatingRound, starts: _Starts) -> tuple[Rated, int]:
        """The best trial of one search, and the evaluations that it took."""
        if not len(round_.region.free):
            return round_.rate(round_.region.anchor()[None], self.evaluate), 1
        if round_.problem.polish:
            return self._solve_with_polish(round_, starts)
        leaders, searched = self._search(round_, starts.best(round_, self.max_starts), round_.problem.budget)
        return round_.rate(leaders[:1], self.evaluate), searched + 1

    def _solve_with_polish(self, round_: RatingRound, starts: _Starts) -> tuple[Rated, int]:
        """A value leaves only a thin shell of inputs, along which a strict search hardly moves: that one comes last."""
        rate = partial(round_.rate, evaluate=self.evaluate)
        promising, reached, spent = self._explore(round_, starts)
        for point in promising:
            cheapest, first = polished(round_, rate, rate(point[None]), nearest=False)
            nearest, second = polished(round_, rate, cheapest, nearest=True)
            reached += [cheapest.points, nearest.points]
            spent += 1 + first + second
        strict = np.vstack([*reached, starts.best(round_, self.max_starts)])
        leaders, searched = self._search(round_, strict, _shorter(round_.problem.budget))
        best, last = polished(round_, rate, rate(leaders[:1]), nearest=True)
        return best, spent + searched + 1 + last

    def _explore(self, round_: RatingRound, starts: _Starts) -> tuple[FloatArray, list[FloatArray], int]:
        """Search with the limits as penalties. Gives the points to polish, each search's best, and the evaluations."""
        budget, is_alternative = round_.problem.budget, len(round_.taken) > 0
        further = min(self.polished_starts, (budget.evaluations or 1 << 30) // _BUDGET_PER_START)
        penalties = [_SOFT, _FIRM] if round_.targets.sign.any() else [_FIRM]
        if is_alternative:
            budget, further, penalties = _shorter(budget), 0, penalties[:1]
        promising, reached, spent = [], [], 0
        for penalty in penalties:
            lenient = round_.replace(penalty=penalty)
            tried = starts.best(lenient, self.max_starts)
            leaders, searched = self._search(lenient, tried, budget)
            promising += [leaders[:1], tried[:further]]
            reached.append(leaders)
            spent += searched
        return np.unique(np.vstack(promising), axis=0), reached, spent

    def _search(self, round_: RatingRound, starts: FloatArray, budget: Budget) -> tuple[FloatArray, int]:
        """The best few rows of inputs, best first, and the evaluations spent."""
        region = round_.region
        request = SearchRequest(space=region.space(), subject=round_, starts=region.encode(starts), budget=budget)
        found = self.search(request)
        points, allowed = region.decode(found.leaders.values if found.leaders else found.best[None])
        return (points[allowed] if allowed.any() else region.anchor()[None]), found.evaluations

    def _starts(self, round_: RatingRound) -> _Starts:
        region, given = round_.region, round_.problem.starts
        # Under constraints one start is sure to obey them, however few of the search's own candidates do.
        points = region.anchor()[None][: len(region.constraints)]
        if given is not None:
            moved, allowed = region.decode(region.encode(given))
            points = np.vstack([moved[allowed], points])
        if len(points) <= self.max_starts:
            return _Starts(points, None)
        points = np.unique(points, axis=0)
        return _Starts(points, round_.outcomes(points, self.evaluate))


def _shorter(budget: Budget) -> Budget:
    return budget.replace(**{name: 1 + budget[name] // 4 for name in ("evaluations", "stagnation") if budget[name]})
