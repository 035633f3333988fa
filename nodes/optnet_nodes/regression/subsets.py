"""The batch form of the regression contract: many column subsets, to an estimated error for each."""

from itertools import compress

import numpy as np

import optnet
from optnet import BoolArray, Failure, FloatArray, Message, Port

from .problem import RegressionProblem
from .result import RegressionResult
from .training import TrainingSet

_WORK_PER_REQUEST = 100_000


class Subsets(Message):
    """`masks` has a row per subset and a column per feature. Each is at most two changes from `around`, if given."""

    training: TrainingSet
    masks: BoolArray
    around: BoolArray | None = None


class SubsetErrors(Message):
    """An estimated error per subset, NaN where a fit failed, and the work of the whole batch."""

    errors: FloatArray
    work: float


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
        return _fit_each(subsets, regress)
    size = max(1, int(_WORK_PER_REQUEST / max(work_each, 1e-3)))
    if len(subsets.masks) <= size:
        return score(subsets)
    parts = [subsets.masks[start : start + size] for start in range(0, len(subsets.masks), size)]
    replies = score.attempt(subsets.replace(masks=part) for part in parts)
    return _joined(replies, [len(part) for part in parts])


def _fit_each(subsets: Subsets, regress: Port[RegressionProblem, RegressionResult]) -> SubsetErrors:
    training = subsets.training
    # All requests share one table, which then travels to each worker once.
    whole = optnet.memo(("problem", training), lambda: training.problem(estimate=training.estimate, estimate_only=True))
    fits = regress.attempt(whole.replace(features=tuple(compress(training.features, mask))) for mask in subsets.masks)
    replies = [
        fit if isinstance(fit, Failure) else SubsetErrors(errors=[fit.estimated_error], work=fit.work) for fit in fits
    ]
    return _joined(replies, [1] * len(replies))


def _joined(replies: list[SubsetErrors | Failure], sizes: list[int]) -> SubsetErrors:
    errors, work = [], 0.0
    for reply, size in zip(replies, sizes, strict=True):
        if isinstance(reply, Failure):
            if reply.error is not None:
                optnet.warn(f"a subset could not be fitted: {reply.cause}", size)
            errors.append(np.full(size, np.nan))
        else:
            errors.append(reply.errors)
            work += reply.work
    return SubsetErrors(errors=np.concatenate(errors), work=work)
