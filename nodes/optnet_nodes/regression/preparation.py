"""From a user's problem to checked training and test rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import optnet
from optnet import BoolArray, FloatArray, InputError, IntArray

from ..tables import Table
from ..tables.names import counted
from . import splits
from .encoding import Encoding, positions
from .problem import RegressionProblem
from .training import TrainingSet

MIN_ROWS = 4
_IDENTIFIER_WORDS = ("id", "pid", "index", "key", "order", "row", "no", "no.", "nr", "nr.", "#")


class Prepared(NamedTuple):
    """A problem's rows, split. `test` is a table and its test rows, if there are any."""

    training: TrainingSet
    test: tuple[Table, IntArray] | None
    rows: IntArray
    units: IntArray
    notes: tuple[str, ...]

    def everything(self, features: Sequence[str]) -> TrainingSet:
        """Training and test rows together, for the model that is delivered."""
        encoding = Encoding.learn(self.training.table, features, self.rows)
        return self.training.replace(rows=self.rows, units=self.units, encoding=encoding)


def prepare(problem: RegressionProblem) -> Prepared:
    """Check a problem, set aside what cannot be used, split the rows and learn the encoding."""
    table = problem.data
    notes = list(table.notes)
    targets = _named(table, problem.target)
    rows = _measured_rows(table, targets, notes)
    features = _candidates(problem, targets, rows, notes)
    seed = int(optnet.rng().integers(1 << 32)) if problem.split_seed is None else problem.split_seed
    ordered = problem.ordered or problem.time is not None
    rows, labels = _arranged(problem, rows, positions(table, features), positions(table, targets))
    units = splits.numbered(labels, None if ordered else np.random.default_rng(seed))
    held = _held_out(problem, targets, rows, units, notes)
    include = _named(table, problem.include)
    encoding = _without_constants(Encoding.learn(table, features, rows[~held]), include, notes)
    if not encoding.features and problem.features is None:
        raise InputError(f"no column is left to predict {targets[0]!r} from. {' '.join(notes)}".strip())
    training = TrainingSet(
        table=table,
        rows=rows[~held],
        encoding=encoding,
        targets=targets,
        units=units[~held],
        ordered=ordered,
        increasing=_named(table, problem.increasing),
        decreasing=_named(table, problem.decreasing),
        include=include,
        max_features=problem.max_features,
        split_seed=seed,
        estimate=problem.estimate,
    )
    _check_directions(training)
    # Rows that an orchestrator passes on were checked whole; one of its folds may well be constant.
    if not isinstance(problem.group, np.ndarray):
        _check_varies(training.y, targets)
    test = (table, rows[held]) if held.any() else None
    if problem.test_data is not None:
        test = problem.test_data, _measured_rows(problem.test_data, targets, notes)
    return Prepared(training, test, rows, units, tuple(notes))


def _named(table: Table, names: Sequence[str]) -> tuple[str, ...]:
    """The table's own spelling of each name, once."""
    return tuple(dict.fromkeys(table.names[position] for position in positions(table, names))) if names else ()


def _measured_rows(table: Table, targets: tuple[str, ...], notes: list[str]) -> IntArray:
    measured = np.ones(len(table.values), bool)
    for name in _named(table, targets):
        if name in table.levels:
            raise InputError(f"the target {name!r} holds text, such as {table.levels[name][0]!r}; it must be numbers")
        column = table.values[:, table.index(name)]
        gaps = np.isnan(column)
        if gaps.all():
            raise InputError(f"the target {name!r} has no values")
        if np.nanmax(np.abs(column)) > 1e150:
            raise InputError(f"the target {name!r} holds an infinite value, or one too large to square")
        if gaps.any():
            notes.append(f"Set aside {gaps.sum()} of {len(gaps)} rows, which have no value for the target {name!r}.")
        measured &= ~gaps
    if not measured.any():
        raise InputError(f"no row has a value for each of the {counted('target', targets)}")
    return np.flatnonzero(measured)


def _candidates(problem: RegressionProblem, targets: tuple[str, ...], rows: IntArray, notes: list[str]) -> list[str]:
    table = problem.data
    include, exclude = _named(table, problem.include), _named(table, problem.exclude)
    asked = {*include, *_named(table, problem.features or ())}
    if both := [name for name in targets if name in asked]:
        raise InputError(f"the column {both[0]!r} is a target, so it cannot be a feature")
    if both := [name for name in include if name in exclude]:
        raise InputError(f"the column {both[0]!r} is in both include and exclude")
    if problem.max_features is not None and len(include) > problem.max_features:
        raise InputError(f"include names {len(include)} columns, but max_features is {problem.max_features}")
    if problem.features is not None:
        return [name for name in table.names if name in asked and name not in exclude]
    splitters = _named(table, [name for name in (problem.group, problem.time) if isinstance(name, str)])
    barred = {*targets, *exclude, *splitters} - asked
    asked.update(_named(table, problem.increasing + problem.decreasing))
    candidates = [name for name in table.names if name not in barred]
    suspects = [name for name in candidates if name in table.levels or name.lower().endswith(_IDENTIFIER_WORDS)]
    if identifiers := [name for name in suspects if name not in asked and _identifies(table, name, rows)]:
        notes.append(f"Set aside as identifiers: {counted('column', identifiers)}. Name one in include to use it.")
        return [name for name in candidates if name not in identifiers]
    return candidates


def _identifies(table: Table, name: str, rows: IntArray) -> bool:
    """Whether a column tells rows apart: text that hardly repeats, or distinct whole numbers under such a name."""
    column = table.values[rows, table.index(name)]
    distinct = len(np.unique(column))
    if name in table.levels:
        return distinct > max(0.6 * len(rows), 4)
    last_word = re.split(r"[ _-]|(?<=[a-z])(?=[A-Z])", name)[-1].lower()
    return last_word in _IDENTIFIER_WORDS and distinct == len(rows) and bool((column == np.round(column)).all())


def _arranged(
    problem: RegressionProblem, rows: IntArray, inputs: IntArray, targets: IntArray
) -> tuple[IntArray, IntArray]:
    """The rows in time order, if they have one, and labels that are equal for rows which must stay together."""
    table, group = problem.data, problem.group
    together: list[FloatArray | IntArray] = []
    if problem.time is not None:
        (name,) = _named(table, [problem.time])
        times = table.values[:, table.index(name)]
        if name in table.levels or np.isnan(times[rows]).any():
            raise InputError(f"the time column {name!r} must hold a date or a number in every row")
        rows = rows[np.argsort(times[rows], kind="stable")]
        together.append(times)
        inputs = np.append(table.index(name), inputs)
    if isinstance(group, str):
        together.append(table.values[:, table.index(group)])
    elif group is not None:
        if group.shape != (len(table.values),):
            raise InputError(f"group must name a column, or hold one number for each of the {len(table.values)} rows")
        together.append(group)
    # Numbers per row are the caller's last word: in a few columns, rows that are no repeats can look alike.
    labellings = [] if isinstance(group, np.ndarray) else [splits.repeats(table.values, rows, inputs, targets)]
    labellings += [splits.ranks_of(column[rows]) for column in together]
    labels = labellings[0]
    for other in labellings[1:]:
        labels = splits.joined(labels, other)
    return rows, labels


def _held_out(
    problem: RegressionProblem, targets: tuple[str, ...], rows: IntArray, units: IntArray, notes: list[str]
) -> BoolArray:
    held = np.zeros(len(rows), bool)
    if problem.test_rows is not None:
        first, last = problem.test_rows
        held = (rows >= first) & (rows <= last)
        if problem.test_data is not None:
            raise InputError("give test_data or test_rows, not both")
        if last >= len(problem.data.values) or not held.any():
            raise InputError(f"test_rows must be a first and a last row, from 0 to {len(problem.data.values) - 1}")
        if shared := np.isin(units[held], units[~held]).sum():
            notes.append(f"{shared} of the given test rows repeat a training row, or share its group or time.")
    elif problem.test_data is None and problem.test_fraction and units.max():
        held = splits.last_share(units, problem.test_fraction)
    distinct = np.count_nonzero(np.bincount(units[~held]))
    needed = 1 if isinstance(problem.group, np.ndarray) else 2 if problem.group else MIN_ROWS
    wants_test = problem.test_fraction and problem.test_data is None
    if distinct < needed or (wants_test and not held.any()):
        kind = f"groups in {problem.group!r}" if isinstance(problem.group, str) else "distinct rows"
        _check_varies(problem.data.values[np.ix_(rows, positions(problem.data, targets))], targets)
        raise InputError(
            f"too few rows to learn {targets[0]!r}: of {units.max() + 1} {kind}, {distinct} are left for training, "
            f"and at least {max(needed, 2)} are needed"
        )
    return held


def _without_constants(encoding: Encoding, include: tuple[str, ...], notes: list[str]) -> Encoding:
    if encoding.varies.all():
        return encoding
    varies = np.bincount(encoding.owners, encoding.varies, len(encoding.features))
    constant = [name for name, count in zip(encoding.features, varies, strict=True) if not count]
    if constant := [name for name in constant if name not in include]:
        notes.append(f"Set aside as constant or empty in the training rows: {counted('column', constant)}.")
    return encoding.only(list(set(encoding.features) - set(constant)))


def _check_directions(training: TrainingSet) -> None:
    for name in (*training.increasing, *training.decreasing):
        if name in training.table.levels:
            raise InputError(f"the column {name!r} holds text, so it can be neither increasing nor decreasing")
        if name in training.targets:
            raise InputError(f"the column {name!r} is a target; directions belong to features")
        if name in training.increasing and name in training.decreasing:
            raise InputError(f"the column {name!r} is in both increasing and decreasing")


def _check_varies(y: FloatArray, targets: tuple[str, ...]) -> None:
    for name, column in zip(targets, y.T, strict=True):
        if len(column) > 1 and column.min() == column.max():
            raise InputError(f"the target {name!r} is constant: it is {column[0]:g} in every training row")
