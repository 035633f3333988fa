"""Searches that learn nothing from their scores: every candidate, or random ones."""

from typing import TYPE_CHECKING

import optnet

from .base import SearchNode
from .contract import Budget, StopReason

if TYPE_CHECKING:
    from .state import Search

BATCH_LENGTH = 4096
MOST_WITHOUT_BUDGET = 1_000_000_000
IDLE_BATCHES = 20
"""A random search ends after this many batches in a row that held nothing new."""


class Exhaustive(SearchNode):
    """Tries every candidate of a finite space, small subsets first. It warns if a budget cuts it short."""

    def limits(self, requested: Budget) -> Budget:
        # The order is fixed, so a long wait for a better candidate says nothing about the rest.
        return super().limits(requested.replace(stagnation=None))

    def explore(self, search: "Search") -> StopReason:
        from .state import Finished

        if search.candidate_count == float("inf"):
            raise optnet.InputError("a real dimension has no end of values; make it an integer, or use CMAES or OSGA")
        if search.candidate_count > MOST_WITHOUT_BUDGET and search.budget == Budget():
            raise optnet.InputError(
                f"the space has more than {MOST_WITHOUT_BUDGET:,} candidates; make it smaller, set a budget or use OSGA"
            )
        try:
            search.score(search.starts)
            for rows in search.space.batches(min(BATCH_LENGTH, search.longest_batch)):
                search.score(rows)
        except Finished as finished:
            if finished.reason not in ("exhausted", "interrupted") and search.evaluations < search.candidate_count:
                optnet.warn(f"the exhaustive search ran out of budget.{finished.reason} before it had tried everything")
            raise
        return "exhausted"


class RandomSearch(SearchNode):
    """Tries random candidates: 10,000 of them, unless the budget sets evaluations or seconds."""

    fallback_evaluations = 10_000

    def explore(self, search: "Search") -> StopReason:
        search.score(search.starts)
        while search.idle_batches < IDLE_BATCHES:
            length = min(BATCH_LENGTH, search.longest_batch, max(256, search.affordable()))
            search.score(search.space.sample(int(length), search.rng))
        return "converged"
