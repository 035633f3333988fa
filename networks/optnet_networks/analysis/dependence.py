"""Whether a column with a goal is set or measured, as far as the rows can tell."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from optnet import FloatArray, InputError
from optnet_nodes.regression import GaussianProcess, RegressionProblem
from optnet_nodes.regression.preparation import prepare
from optnet_nodes.tables import Table
from optnet_nodes.tables.names import counted

from .goals import Goal
from .patterns import mixture, row_labels

# Shares of a column's variance that others leave unexplained.
_WHOLLY_FREE = 0.97
_FREE = 0.85
_TIED = 0.7
_LOOSELY_TIED = 0.5
# What such a share shrinks to when one more column is known.
_SLIGHT_HELP = 0.95
_GREAT_HELP = 0.5
_EXPLAINED = 0.02
"""Shares below this say more about the probe than about the columns."""
_CLEARLY = 10

_PROBE = GaussianProcess(kernel="matern-5/2", tuning_rows=250, max_centers=500)
_HELD_OUT_ROWS = 200
_MANY_VALUES = 20


def set_and_measured(table: Table, inputs: Sequence[str], goals: Mapping[str, Goal]) -> tuple[set[str], list[str]]:
    """Which of the columns with goals are inputs too, and the reasons for the summary.

    A column with a value as its goal is an output, and one with a range is unless it is clearly not.
    """
    directed = sorted(name for name, goal in goals.items() if goal.direction)
    limited = sorted(goals.keys() - directed)
    mixed = mixture(table, [name for name in (*inputs, *directed) if name not in table.levels])
    parts = {*mixed} & {*directed} if {*mixed} & {*inputs} else set()
    if not limited and len(parts) == len(directed):
        raise _ambiguous(directed, "each is a part of a total, as the inputs of a mixture are")
    probes = _Probes(table, {*inputs, *parts})
    left = {name: probes.unexplained(name, set()) for name in (*directed, *limited) if name not in parts}
    follow = {name for name in left if left[name] < _TIED}
    free = {name for name in left if left[name] >= _FREE}
    for name in limited:
        if goals[name].is_value or left[name] < _WHOLLY_FREE or not probes.helps(name, follow, set(), _GREAT_HELP):
            free.discard(name)
    if not probes.independent(free):
        free.remove(probes.consequence(free))
    # A column with a goal is an output, unless the rows show otherwise.
    free = {name for name in free if probes.helps(name, {*left} - free, free - {name}, _SLIGHT_HELP)}
    notes = []
    for name in (*directed, *sorted(free & {*limited})):
        if name in parts:
            total = counted("column", [other for other in mixed if other != name])
            notes.append(f"Took {name!r} as an input, since it adds up to a near-constant total with the {total}.")
        elif name in free:
            notes.append(f"Took {name!r} as an input, since it varies freely of the others and bears on an output.")
        else:
            share = max(0, 1 - probes.unexplained(name, free))
            notes.append(f"Took {name!r} as an output, of which the inputs explain {share:.0%}.")
    return parts | free, [*notes, "To settle which columns are measured, list them in `outputs`."]


class _Probes:
    """Quick fits of one column to the known inputs and some more columns."""

    def __init__(self, table: Table, inputs: set[str]) -> None:
        self._fitted = cache(lambda name, more: _misses(table, name, inputs | more))

    def unexplained(self, name: str, more: set[str]) -> float:
        return float(self._fitted(name, frozenset(more - {name})).mean())

    def independent(self, names: set[str]) -> bool:
        return all(self.unexplained(name, names) >= _FREE for name in sorted(names))

    def helps(self, name: str, outputs: set[str], more: set[str], share: float) -> bool:
        """Whether knowing a column cuts some output's unexplained variance to this share, and not by chance."""
        for output in sorted(outputs):
            before, after = (self._fitted(output, frozenset(known)) for known in (more, more | {name}))
            gains = np.sqrt(before) - np.sqrt(after)
            if after.mean() < share * min(1, before.mean()) and gains.mean() > gains.std() / np.sqrt(len(gains)):
                return True
        return False

    def consequence(self, names: set[str]) -> str:
        """The one column that follows from the others, which are unrelated without it."""
        left = {name: self.unexplained(name, names) for name in sorted(names)}
        options = sorted((name for name in left if self.independent(names - {name})), key=left.__getitem__)
        # Of two columns, either may be a function of the other: only one that cannot be inverted shows which.
        rivals = [left[name] / _CLEARLY for name in options[1:]]
        if not options or max(left[options[0]], _EXPLAINED) >= min([_LOOSELY_TIED, *rivals]):
            raise _ambiguous(sorted(names), "the rows do not show which follows from which")
        return options[0]


def _misses(table: Table, name: str, features: set[str]) -> FloatArray:
    """A Gaussian process's squared errors on held-out rows, as shares of the column's variance."""
    values, units = np.unique(table.values[:, table.index(name)], return_inverse=True)
    # A setting that is used again, as for one mix at several ages, must not be predicted from memory.
    if len(values) < _MANY_VALUES:
        units = row_labels(table.values)
    problem = RegressionProblem(data=table, target=(name,), features=tuple(features), test_fraction=0, split_seed=0)
    training = prepare(problem.replace(group=units)).training
    if not training.y.std():
        raise InputError(f"the column {name!r} has a goal, but the same value in every row")
    folds = training.folds()
    missed = []
    for kept, held in folds[: 1 + len(folds) * _HELD_OUT_ROWS // len(training.rows)]:
        part = training.take(kept)
        models = _PROBE.learn(part).model if part.features else part.mean_model(), part.mean_model()
        missed.append(np.hstack([training.residuals(model, held) ** 2 for model in models]))
    by_probe, by_mean = np.vstack(missed).T
    return np.asarray(by_probe / (by_mean.mean() or 1.0))


def _ambiguous(names: Sequence[str], reason: str) -> InputError:
    return InputError(
        f"cannot tell what is set and what is measured for the {counted('column', names)}: {reason}. "
        "List the measured columns with outputs=[...]; those left out are inputs"
    )
