"""Optuna's samplers as a search node."""

import logging
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import PositiveInt

import optnet

from .base import SearchNode
from .contract import StopReason
from .spaces import BinarySpace, PermutationSpace, Rows, Space

if TYPE_CHECKING:
    from .state import Search

IDLE_BATCHES = 50
_STUDY = "optnet-search"


class Optuna(SearchNode):
    """Optuna's samplers, for dear evaluations: 100 of them, unless the budget sets evaluations or seconds."""

    sampler: Literal["tpe", "random"] = "tpe"
    """The tree-structured Parzen estimator, or Optuna's random sampler."""
    batch_size: PositiveInt = 1
    """How many trials are proposed at once. More can run in parallel, but each knows less."""

    fallback_evaluations = 100

    def explore(self, search: "Search") -> StopReason:
        try:
            import optuna
        except ImportError:
            raise optnet.InputError("the Optuna node needs its extra: pip install 'optnet[optuna]'") from None

        space = search.space
        logging.getLogger("optuna.storages._in_memory").addFilter(_is_about_another_study)
        samplers = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
        sampler = samplers[self.sampler](seed=int(search.rng.integers(2**32)))
        study = optuna.create_study(study_name=_STUDY, sampler=sampler)
        distributions = _distributions(space)
        for values, score in zip(_parameters(space, search.starts), search.score(search.starts).tolist(), strict=True):
            parameters = dict(zip(distributions, values, strict=True))
            study.add_trial(optuna.trial.create_trial(params=parameters, distributions=distributions, value=score))
        while search.idle_batches < IDLE_BATCHES:
            trials = [study.ask(distributions) for _ in range(self.batch_size)]
            points = np.array([list(map(trial.params.get, distributions)) for trial in trials], np.float64)
            rows = space.from_unit(points) if isinstance(space, PermutationSpace) else space.repair(points, search.rng)
            # A failure is told as the worst score, so that the sampler learns to keep away from it.
            for trial, score in zip(trials, search.score(rows).tolist(), strict=True):
                study.tell(trial, score)
        return "converged"


def _distributions(space: Space) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def of_dimension(at: int) -> Any:
        if isinstance(space, BinarySpace):
            return CategoricalDistribution((0, 1))
        if isinstance(space, PermutationSpace):
            return FloatDistribution(0, 1)
        low, high = float(space.least[at]), float(space.greatest[at])
        if space.categorical[at]:
            return CategoricalDistribution(range(int(low), int(high) + 1))
        return IntDistribution(int(low), int(high)) if space.whole[at] else FloatDistribution(low, high)

    return {f"x{at}": of_dimension(at) for at in range(space.size)}


def _parameters(space: Space, rows: Rows) -> list[list[float]]:
    values: list[list[float]] = (space.to_unit(rows) if isinstance(space, PermutationSpace) else rows).tolist()
    return values


def _is_about_another_study(record: logging.LogRecord) -> bool:
    """Keeps Optuna from printing that it made this node's study, and leaves the user's own studies alone."""
    return _STUDY not in record.getMessage()
