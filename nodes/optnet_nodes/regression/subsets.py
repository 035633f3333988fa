"""The batch form of the regression contract: many column subsets, to an estimated error for each."""

from collections.abc import Sequence
from itertools import compress
from typing import Self

import numpy as np

import optnet
from optnet import BoolArray, Failure, FloatArray, InputError, IntArray, Message, Port

from ..search.contract import flipped
from .problem import RegressionProblem
from .result import RegressionResult
from .training import TrainingSet

_WORK_PER_REQUEST = 50_000


class Subsets(Message):
    """Subsets of a training set's features, for a regressor's `score` port."""

    training: TrainingSet
    masks: BoolArray
    """A row per subset and a column per feature; or, with `flips`, the one row that they change."""
    flips: IntArray | None = None
    """A row per subset: a feature to add or drop and -1, or a feature to drop and one to add."""

    @property
    def count(self) -> int:
        """How many subsets there are."""
        return len(self.masks if self.flips is None else self.flips)

    def dense(self) -> BoolArray:
        """A row per subset, whichever way they are given."""
        return self.masks if self.flips is None else flipped(self.masks[0], self.flips)

    def features(self) -> list[tuple[str, ...]]:
        """Each subset's names."""
        return [tuple(compress(self.training.features, mask)) for mask in self.dense()]

    def parts(self, size: int) -> list[Self]:
        """The same subsets, in batches of this size."""
        field = "masks" if self.flips is None else "flips"
        return [self.replace(**{field: self[field][at : at + size]}) for at in range(0, self.count, size)]


class SubsetErrors(Message):
    """What the subsets are worth."""

    errors: FloatArray
    """An estimated error per subset, NaN where its fit failed."""
    work: float
    """What the whole batch cost."""
    causes: dict[int, str] = {}
    """Why fits failed, by the subset's row."""
    charges_for_size: bool = False
    """Whether the errors already hold a price for each feature, as an information criterion does."""


class Suggestions(Message):
    """The reply of a regressor's `suggest` port: subsets from which a search does well to start."""

    masks: BoolArray
    """A row per subset, the likeliest first."""
    work: float
    """What finding them cost."""
    work_each: float = 0.0
    """About what it costs to score one, if that is known."""


def leading(training: TrainingSet, ranked: Sequence[int] | IntArray, sizes: Sequence[int]) -> BoolArray:
    """For each size, the mask of the required features and the first of the ranked others."""
    required = [training.features.index(name) for name in training.include]
    order = list(dict.fromkeys([*required, *ranked]))[: training.max_features]
    lengths = list(dict.fromkeys(min(max(size, len(required)), len(order)) for size in sizes))
    masks = np.zeros((len(lengths), len(training.features)), bool)
    masks[:, order] = np.arange(len(order)) < np.array(lengths)[:, None]
    return masks


def spread_sizes(count: int) -> list[int]:
    """A few subset sizes from all features down to one, for a regressor that can afford only a few fits."""
    return [round(count ** (step / 8)) for step in range(8, -1, -1)]


def score_subsets(
    subsets: Subsets,
    score: Port[Subsets, SubsetErrors],
    regress: Port[RegressionProblem, RegressionResult],
    work_each: float,
) -> SubsetErrors:
    """Ask the neighbour's `score` port if it has one, and else its `fit` port once per subset.

    `work_each` is about what a subset costs, and cuts the batch into requests worth sending to a worker.
    """
    if not score.servers:
        return _joined(_fit_each(subsets, regress), [1] * subsets.count)
    size = max(1, int(_WORK_PER_REQUEST / max(work_each, 1e-3)))
    if subsets.count <= size:
        return score(subsets)
    parts = subsets.parts(size)
    return _joined(score.attempt(parts), [part.count for part in parts])


def _fit_each(subsets: Subsets, regress: Port[RegressionProblem, RegressionResult]) -> list[SubsetErrors | Failure]:
    training = subsets.training
    # All requests share one table, which then travels to each worker once.
    whole = optnet.memo(("problem", training), lambda: training.problem(estimate=training.estimate, estimate_only=True))
    fits = regress.attempt(whole.replace(features=features) for features in subsets.features())
    if any(not isinstance(fit, Failure) and fit.estimated_error is None for fit in fits):
        raise InputError("the regressor gives no `estimated_error`; derive it from optnet_nodes.Regressor, which does")
    return [
        fit if isinstance(fit, Failure) else SubsetErrors(errors=np.array([fit.estimated_error]), work=fit.work)
        for fit in fits
    ]


def _joined(replies: Sequence[SubsetErrors | Failure], sizes: Sequence[int]) -> SubsetErrors:
    errors, work, start = np.full(sum(sizes), np.nan), 0.0, 0
    causes: dict[int, str] = {}
    for reply, size in zip(replies, sizes, strict=True):
        if not isinstance(reply, Failure):
            errors[start : start + size] = reply.errors
            causes |= {start + row: cause for row, cause in reply.causes.items()}
            work += reply.work
        elif isinstance(reply.error, InputError):
            raise reply.error
        else:
            causes |= dict.fromkeys(range(start, start + size), reply.cause)
        start += size
    charges = any(isinstance(reply, SubsetErrors) and reply.charges_for_size for reply in replies)
    return SubsetErrors(errors=errors, work=work, causes=causes, charges_for_size=charges)
