"""A search in progress. Budgets, repeats, failures, interrupts and progress are handled here, for every method."""

from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Any

import numpy as np

import optnet
from optnet import FloatArray, IntArray

from .contract import Budget, Candidates, Flips, History, Scores, SearchRequest, SearchResult, StopReason, flipped
from .records import Causes, Curve, Fetch, Front, Leaders
from .spaces import Rows
from .table import Keys, ScoreTable, keys_of, keys_of_flips

BATCH_VALUES = 1 << 22
"""The most values that a batch of candidates may hold when spelt out."""
BATCH_WORK = 2e6
"""A resumed run repeats the batch that was in flight, so a wide one is cut to about this much work."""
WIDE_BATCH = 128
FAILED_BATCH_PARTS = 32
SECONDS_BETWEEN_OFFERS = 0.2
Send = Callable[[IntArray], Scores]
"""Has the candidates at these positions of a batch evaluated."""


class Finished(Exception):  # noqa: N818
    """Ends a search method from within `Search.score`."""

    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


class Search:
    """What a search method works with: `space`, `starts`, `rng` and `score`."""

    def __init__(
        self, request: SearchRequest[Any], budget: Budget, evaluate: Callable[[Candidates[Any]], Scores]
    ) -> None:
        self.space = request.space
        self.starts = request.start_rows()
        self.rng = optnet.rng()
        self.budget = budget
        self.candidate_count = self.space.count()
        self.longest_batch = max(1, BATCH_VALUES // self.space.size)
        self.evaluations = 0
        self.work = 0.0
        self.best_score = inf
        self.selection_pressure = Curve()
        self.idle_batches = 0
        """How many batches in a row held nothing new."""
        self.front_is_progress = False
        """Whether a better Pareto front, too, ends a stagnation."""
        self._subject = request.subject
        self._evaluate = evaluate
        self._deadline = optnet.Deadline(budget.seconds)
        self._table = ScoreTable()
        self._leaders = Leaders(request.keep)
        self._front: Front | None = None
        self._convergence = Curve()
        self._improved_at = 0
        self.work_per_candidate = request.work_each
        self._next_offer = monotonic() + SECONDS_BETWEEN_OFFERS
        self._causes = Causes()
        self._first_error: optnet.NodeError | None = None

    def score(self, rows: Rows) -> FloatArray:
        """The candidates' scores, infinite for failures. Raises `Finished` when the search must end."""
        return self._figures_of(rows)[:, 0]

    def objectives(self, rows: Rows) -> FloatArray:
        """Like `score`, with a row of objectives per candidate; where there are none, the score stands in."""
        figures = self._figures_of(rows)
        return figures[:, 1:] if self._front else figures

    def score_flips(
        self, around: Rows, positions: IntArray, evaluate: Callable[[Flips[Any]], Scores] | None
    ) -> FloatArray:
        """Like `score` for a binary candidate's neighbours, which are spelt out only if `evaluate` is None."""

        def send(at: IntArray) -> Scores:
            flips = Flips(around=around, positions=positions.take(at, axis=0), subject=self._subject)
            return evaluate(flips) if evaluate else self._evaluate(flips.dense())

        keys = keys_of_flips(around, positions)
        longest = len(keys) if evaluate else self.longest_batch
        return self._figures(keys, lambda at: flipped(around, positions[at]), send, longest)[:, 0]

    def unseen(self, rows: Rows) -> Rows:
        """The distinct candidates among these that have not been scored, in their order."""
        keys = keys_of(rows)
        first = np.sort(np.unique(keys, return_index=True)[1])
        return rows[first[~self._table.holds(keys[first])]]

    def affordable(self) -> float:
        """About how many more candidates the budgets of evaluations and work allow."""
        by_count = (self.budget.evaluations or inf) - self.evaluations
        if self.budget.work is None or not self.work_per_candidate:
            return by_count
        return min(by_count, (self.budget.work - self.work) / self.work_per_candidate)

    def result(self, reason: StopReason) -> SearchResult:
        """The outcome, or an error if every candidate failed."""
        if self._causes.total() == self.evaluations and reason != "interrupted":
            cause, first = self._causes.most_common(1)[0][0], self._first_error
            message = f"all {self.evaluations:,} candidates failed; the commonest cause: {cause}"
            raise optnet.NodeError(message, first.path if first else "") from (first and first.__cause__)
        for cause, count in self._causes.items():
            optnet.warn(f"a candidate failed: {cause}", count)
        self._convergence.add(self.evaluations, self.best_score)
        return self._outcome(reason)

    def _outcome(self, reason: StopReason) -> SearchResult:
        origin = self.starts[0] if len(self.starts) else self.space.origin()
        leaders = self._leaders.scored(origin)
        evaluations, best = self._convergence.arrays()
        generations, pressure = self.selection_pressure.arrays()
        return SearchResult(
            best=leaders.values[0] if len(leaders.scores) else origin,
            score=self.best_score,
            evaluations=self.evaluations,
            work=self.work,
            stop_reason=reason,
            leaders=leaders,
            front=self._front.scored() if self._front else None,
            failures=dict(self._causes),
            history=History(evaluations=evaluations, best=best, generations=generations, selection_pressure=pressure),
        )

    def _figures_of(self, rows: Rows) -> FloatArray:
        def send(at: IntArray) -> Scores:
            return self._evaluate(Candidates(values=rows.take(at, axis=0), subject=self._subject))

        return self._figures(keys_of(rows), rows.__getitem__, send, self.longest_batch)

    def _figures(self, keys: Keys, fetch: Fetch, send: Send, longest: int) -> FloatArray:
        slots, fresh = self._table.claim(keys)
        self.idle_batches = 0 if len(fresh) else self.idle_batches + 1
        if self.evaluations and not len(fresh):
            self._check_limits()
        while len(fresh):
            length = min(longest, self._batch_length())
            batch, fresh = fresh[:length], fresh[length:]
            work_before = self.work
            self._evaluate_batch(batch, slots, fetch, send)
            # Candidates tend to grow dearer, so the latest cost counts where it is above the mean.
            self.work_per_candidate = max(self.work / max(1, self.evaluations), (self.work - work_before) / len(batch))
            optnet.progress("searching", self.evaluations, self.budget.evaluations, self.best_score)
            self._check_limits()
            if monotonic() > self._next_offer:
                # In case an interrupt finds the next batch too slow to wait for.
                optnet.best_so_far(self._outcome("interrupted"))
                self._next_offer = monotonic() + SECONDS_BETWEEN_OFFERS
        return self._table.figures.take(slots, axis=0)

    def _batch_length(self) -> int:
        """How many candidates can go in one request without overrunning a budget. The clock has no say."""
        budget = self.budget
        length = (budget.evaluations or inf) - self.evaluations
        if budget.stagnation:
            length = min(length, self._improved_at + budget.stagnation - self.evaluations)
        if budget.work:
            # The cost of a candidate is learnt from ever larger batches, and none spends over half of what is left.
            length = min(length, 4 * self.evaluations**2 if self.evaluations else 16 * bool(self.work_per_candidate))
            if self.work_per_candidate:
                # An even number keeps two workers busy to the end.
                length = min(length, (budget.work - self.work) / self.work_per_candidate // 4 * 2)
        if self.work_per_candidate:
            length = min(length, max(WIDE_BATCH, BATCH_WORK / self.work_per_candidate))
        if budget.seconds:
            length = min(length, self.evaluations / 8)
        return int(max(1, min(length, BATCH_VALUES)))

    def _check_limits(self) -> None:
        budget = self.budget
        if optnet.stopping():
            raise Finished("interrupted")
        if self.candidate_count <= self.evaluations <= self._table.remembered:
            raise Finished("exhausted")
        if budget.evaluations and self.evaluations >= budget.evaluations:
            raise Finished("evaluations")
        if budget.work and self.work + self.work_per_candidate > budget.work:
            raise Finished("work")
        if budget.stagnation and self.evaluations - self._improved_at >= budget.stagnation:
            raise Finished("stagnation")
        if budget.seconds and self._deadline.passed():
            raise Finished("seconds")

    def _evaluate_batch(self, batch: IntArray, slots: IntArray, fetch: Fetch, send: Send) -> None:
        """Evaluate and record. A batch that raises is sent again in parts, until its failures stand alone."""
        try:
            reply = send(batch)
        except optnet.NodeError as error:
            self._first_error = self._first_error or error
            reply = Scores(values=np.array([np.nan]), causes={0: str(error)})
            if len(batch) > 1:
                for part in np.array_split(batch, min(len(batch), FAILED_BATCH_PARTS)):
                    if not optnet.stopping():
                        self._evaluate_batch(part, slots, fetch, send)
                return
        self._record(reply, batch, slots, fetch)

    def _record(self, reply: Scores, batch: IntArray, slots: IntArray, fetch: Fetch) -> None:
        self._check_shapes(reply, len(batch))
        scores, objectives = reply.values, reply.objectives
        self.work += reply.work
        lowest = scores.min()
        if lowest != lowest or (objectives is not None and np.isnan(objectives.min())):
            sound = self._count_failures(reply)
            if not len(sound):
                return
            batch, scores, objectives = batch[sound], scores[sound], None if objectives is None else objectives[sound]
            lowest = scores.min()
        if lowest < self.best_score:
            self.best_score = float(lowest)
            self._improved_at = self.evaluations + int(scores.argmin()) + 1
            self._convergence.add(self._improved_at, self.best_score)
        self.evaluations += len(batch)
        self._leaders.offer(scores, lambda at: fetch(batch[at]))
        places = slots[batch]
        self._table.figures[:, 0][places] = scores
        if objectives is not None:
            if not self._front:
                self._front = Front(self.space.origin(), objectives.shape[1])
                self._table.widen(objectives.shape[1])
            self._table.figures[places, 1:] = objectives
            if self._front.offer(scores, objectives, lambda at: fetch(batch[at])) and self.front_is_progress:
                self._improved_at = self.evaluations

    def _check_shapes(self, reply: Scores, count: int) -> None:
        if reply.values.shape != (count,):
            raise optnet.InputError(f"evaluate gave scores of shape {reply.values.shape} for {count} candidates")
        if reply.objectives is not None:
            shape = reply.objectives.shape
            width = self._table.figures.shape[1] - 1 if self._front else max(1, *shape[-1:], 1)
            if shape != (count, width):
                raise optnet.InputError(f"evaluate gave objectives of shape {shape}, not one equal row per candidate")

    def _count_failures(self, reply: Scores) -> IntArray:
        """Count the failed candidates, and give the rows of the others."""
        failed = np.isnan(reply.values)
        if reply.objectives is not None:
            failed |= np.isnan(reply.objectives).any(axis=1)
        # After an interrupt, NaN stands for a candidate that was skipped.
        if not optnet.stopping():
            for row in np.flatnonzero(failed).tolist():
                self._causes.note(reply.causes.get(row, "its score is NaN"))
                self.evaluations += 1
        return np.flatnonzero(~failed)
