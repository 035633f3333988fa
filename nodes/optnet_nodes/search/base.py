"""What every search node shares."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import ArrayLike

import optnet
from optnet.validation import validated

from .contract import Budget, Candidates, Scores, SearchRequest, SearchResult, StopReason
from .objective import with_objective
from .spaces import Rows, Space

if TYPE_CHECKING:
    from .state import Search


class SearchNode(optnet.Node):
    """The base of search methods. A subclass writes `explore`, and gets budgets, starts and failures handled."""

    budget: Budget = Budget()
    """Limits on `evaluations`, `work`, `seconds` and `stagnation`. Each overrides the request's."""

    evaluate = optnet.calls(Candidates, Scores)
    fallback_evaluations: ClassVar[int | None] = None
    """For a method with no end of its own, the limit where the budget sets neither evaluations nor seconds."""

    @optnet.serves
    def search(self, request: SearchRequest[Any]) -> SearchResult:
        """Find the candidate with the lowest score."""
        from .state import Finished, Search

        search = Search(request, self.limits(request.budget), self.evaluate)
        try:
            reason = self.explore(search)
        except Finished as finished:
            reason = finished.reason
        return search.result(reason)

    @abstractmethod
    def explore(self, search: "Search") -> StopReason:
        """Pass candidates to `search.score`, the starts first, and say why there are no more."""

    def limits(self, requested: Budget) -> Budget:
        """The budget that holds for a request."""
        own = {name: limit for name, limit in self.budget.field_values().items() if limit is not None}
        budget = requested.replace(**own) if own else requested
        if self.fallback_evaluations and not (budget.evaluations or budget.seconds):
            return budget.replace(evaluations=self.fallback_evaluations)
        return budget

    def minimize(
        self,
        function: Callable[[Rows], ArrayLike],
        space: Space | Sequence[tuple[float, float]],
        *,
        starts: ArrayLike | None = None,
        vectorized: bool = False,
        **run_options: Any,
    ) -> SearchResult:
        """Minimise a function of one candidate, or if `vectorized` of a row per candidate.

        The function gives a number per candidate, or several objectives of which the first is the score.
        `run_options`, such as `seed` and `jobs`, go to `optnet.run`.
        """
        request = validated(SearchRequest, {"space": space, "starts": starts})
        result: SearchResult = optnet.run(with_objective(self, function, vectorized), request, **run_options)
        return result
