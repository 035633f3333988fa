"""The orchestrator that turns inputs and goals into searches, and candidates into trials."""

from functools import partial
from typing import Any

import numpy as np
from pydantic import PositiveInt

import optnet
from optnet import InputError, Node, calls, serves
from optnet_nodes.search import BinarySpace, Candidates, Scores, SearchRequest, SearchResult

from .contract import Outcomes, ParameterProblem, ParameterResult, Proposal, Trials
from .polish import Polisher
from .rating import UNREPAIRED, Rated, Round
from .region import Floats


class ParameterOptimization(Node):
    """Finds the inputs at which an evaluator's outputs meet goals, with any search node."""

    max_starts: PositiveInt = 40
    """How many starts a search is given. If a problem has more, all are evaluated and the best go on."""

    search = calls(SearchRequest, SearchResult)
    evaluate = calls(Trials, Outcomes)

    @serves
    def optimize(self, problem: ParameterProblem[Any]) -> ParameterResult:
        proposals: list[Proposal] = []
        evaluations = 0
        while len(proposals) <= problem.alternatives and not (proposals and optnet.stopping()):
            round_ = Round(problem=problem, taken=np.array([each.values for each in proposals]))
            best, spent = self._solve(round_)
            evaluations += spent
            proposal = round_.proposal(best)
            if proposals and (proposal.unmet or not proposal.trusted):
                break
            proposals.append(proposal)
            if proposal.unmet or not proposal.trusted:
                break
        return ParameterResult(
            status="reached" if proposals[0].trusted and not proposals[0].unmet else "unreachable",
            best=proposals[0],
            alternatives=tuple(proposals[1:]),
            evaluations=evaluations,
        )

    @serves
    def score(self, candidates: Candidates[Round]) -> Scores:
        round_ = candidates.subject
        points, allowed = round_.region.decode(candidates.values)
        scores = np.full(len(points), UNREPAIRED)
        if not allowed.any():
            return Scores(values=scores)
        rated = round_.rate(points[allowed], self.evaluate)
        scores[allowed] = rated.scores
        return Scores(values=scores, work=rated.work)

    def _solve(self, round_: Round) -> tuple[Rated, int]:
        """The best trial of one search, and the evaluations that it took."""
        problem, region = round_.problem, round_.region
        rate = partial(round_.rate, evaluate=self.evaluate)
        anchor = region.anchor()[None]
        if not len(region.free):
            return rate(anchor), 1
        starts, evaluations = self._starts(round_, anchor)
        space = region.space()
        found = self.search(
            SearchRequest(
                space=space,
                subject=round_,
                starts=None if starts is None else starts.astype(bool if isinstance(space, BinarySpace) else float),
                budget=problem.budget,
            )
        )
        points, allowed = region.decode(found.best[None])
        best = rate(points if allowed[0] else anchor)
        evaluations += found.evaluations + 1
        if problem.polish:
            polisher = Polisher(round_, rate, best)
            best = polisher.run()
            evaluations += polisher.evaluations
        if np.isnan(best.scores[0]):
            raise InputError("the evaluator gave no finite outputs for the best inputs found")
        return best, evaluations

    def _starts(self, round_: Round, anchor: Floats) -> tuple[Floats | None, int]:
        """The candidates to try first, and the evaluations spent on choosing them."""
        region, given = round_.region, round_.problem.starts
        # Under constraints one start is sure to obey them, however few of the search's own candidates do.
        points = anchor if region.constraints else anchor[:0]
        if given is not None:
            moved, allowed = region.decode(region.encode(given))
            points = np.vstack([moved[allowed], points])
        if len(points) <= self.max_starts:
            return region.encode(points) if len(points) else None, 0
        points = np.unique(points, axis=0)
        order = np.argsort(round_.rate(points, self.evaluate).scores, kind="stable")
        return region.encode(points[order[: self.max_starts]]), len(points)
