"""Local search: take the best small step until none helps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

import optnet
from optnet import FloatArray, IntArray

from .base import SearchNode
from .contract import Flips, Scores, StopReason, flipped
from .spaces import BinarySpace, BoxSpace, Rows

if TYPE_CHECKING:
    from .state import Search

SWAPS_PER_STEP = 32_768
REORDERINGS_PER_STEP = 512
STEPS_TO_AFFORD = 8
SMALLEST_PIECE = 4


class Stepwise(SearchNode):
    """Local search. It adds, drops or swaps ones, steps along the axes of a box, or reorders a few items."""

    swaps: bool = True
    """Whether to try exchanging a one for a zero when no single flip helps."""
    restarts: NonNegativeInt = 0
    """How many more descents to make, from the other starts and then from random candidates."""
    tolerance: PositiveFloat = 1e-8
    """The shortest step in a real dimension, as a share of its range."""

    evaluate_flips = optnet.calls(Flips, Scores, beside="evaluate")

    def explore(self, search: "Search") -> StopReason:
        space = search.space
        starts = search.starts if len(search.starts) else space.origin()[None]
        starts = starts[search.score(starts).argsort(kind="stable")] if len(starts) > 1 else starts
        for descent in range(self.restarts + 1):
            start = starts[descent] if descent < len(starts) else space.sample(1, search.rng)[0]
            score = float(search.score(start[None])[0])
            if isinstance(space, BinarySpace):
                self._descend_binary(search, space, start, score)
            elif isinstance(space, BoxSpace):
                self._descend_box(search, space, start, score)
            else:
                _descend_permutation(search, start, score)
        return "local-optimum"

    def _descend_binary(self, search: "Search", space: BinarySpace, current: Rows, score: float) -> None:
        sparse = self.evaluate_flips if self.evaluate_flips.servers else None
        single_flips = np.full((space.size, 2), -1)
        single_flips[:, 0] = np.arange(space.size)
        while True:
            for positions in _within_means(self._flips(current, single_flips, space.most_ones), search):
                scores = search.score_flips(current, positions, sparse)
                if len(scores) and scores[best := scores.argmin()] < score:
                    current, score = flipped(current, positions[best : best + 1])[0], scores[best]
                    break
            else:
                return

    def _flips(self, current: Rows, single_flips: IntArray, most_ones: int) -> Iterator[IntArray]:
        """The neighbours in groups, the cheap ones first."""
        yield single_flips if np.count_nonzero(current) < most_ones else single_flips[current]
        ones, zeros = np.flatnonzero(current), np.flatnonzero(~current)
        if self.swaps and len(zeros):
            stride = max(1, SWAPS_PER_STEP // len(zeros))
            for first in range(0, len(ones), stride):
                dropped = ones[first : first + stride]
                yield np.column_stack((np.repeat(dropped, len(zeros)), np.tile(zeros, len(dropped))))

    def _descend_box(self, search: "Search", space: BoxSpace, current: Rows, score: float) -> None:
        """A pattern search: steps along each axis, and a stride on in the direction that recent steps took."""
        step = 0.25
        finest = min(self.tolerance, 0.5 / space.width[space.whole].max(initial=1))
        trail = [current]
        while step >= finest:
            onward = current + np.array([[0.5], [1], [2]]) * (current - trail[0]) * ~space.categorical
            rows = space.repair(np.concatenate((_axis_steps(space, current, step), onward)), search.rng)
            scores = search.score(rows)
            if scores[best := scores.argmin()] < score:
                current, score = rows[best], scores[best]
                trail = [*trail[-2 * space.size :], current]
            else:
                step /= 2


def _within_means(groups: Iterator[IntArray], search: "Search") -> Iterator[IntArray]:
    """The groups, in random pieces where a whole one would use up the budget on a single step."""
    for group in groups:
        piece = max(SMALLEST_PIECE, search.affordable() / STEPS_TO_AFFORD)
        if len(group) <= piece:
            yield group
        else:
            yield from np.array_split(search.rng.permutation(group), len(group) // int(piece))


def _axis_steps(space: BoxSpace, current: Rows, step: float) -> Rows:
    """A step up and down each ordered dimension, and every other level of each category."""
    ordered = np.flatnonzero(~space.categorical)
    lengths = np.maximum(step * space.width, space.whole)[ordered]
    axes: list[IntArray] = [ordered, ordered]
    values: list[FloatArray] = [current[ordered] + lengths, current[ordered] - lengths]
    for axis in np.flatnonzero(space.categorical):
        values.append(np.arange(space.least[axis], space.greatest[axis] + 1))
        axes.append(np.full(len(values[-1]), axis))
    changed = np.concatenate(axes)
    rows = np.tile(current, (len(changed), 1))
    rows[np.arange(len(rows)), changed] = np.concatenate(values)
    return rows


def _descend_permutation(search: "Search", current: Rows, score: float) -> None:
    """Go round all reversals, moves and exchanges, a group at a time, until a whole round brings nothing."""
    from .operators import exchanged_items, moved_items, reversed_stretches

    ends = np.column_stack(np.triu_indices(len(current), 1))
    changes = [(reversed_stretches, ends), (moved_items, ends), (moved_items, ends[:, ::-1]), (exchanged_items, ends)]
    groups = [
        (change, pairs[first : first + REORDERINGS_PER_STEP])
        for change, pairs in changes
        for first in range(0, len(pairs), REORDERINGS_PER_STEP)
    ]
    turn = fruitless = 0
    while fruitless < len(groups):
        change, pairs = groups[turn % len(groups)]
        rows = change(np.broadcast_to(current, (len(pairs), len(current))), pairs[:, :1], pairs[:, 1:])
        scores = search.score(rows)
        if scores[best := scores.argmin()] < score:
            current, score, fruitless = rows[best], scores[best], 0
        else:
            turn, fruitless = turn + 1, fruitless + 1
