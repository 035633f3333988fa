"""From a request to checked rows, the inputs as the optimizer takes them, and goals with their scales."""

import math
from functools import cached_property

import numpy as np

from optnet import FloatArray, InputError, IntArray, Message, unknown
from optnet_nodes.regression import RegressionProblem, TrainingSet
from optnet_nodes.regression.encoding import GAP
from optnet_nodes.regression.preparation import prepare
from optnet_nodes.tables import Table
from optnet_nodes.tables.names import counted, matches
from optnet_nodes.tables.wild import wild_values

from .constraints import Constraint
from .contract import Input
from .dependence import set_and_measured
from .goals import Goal
from .patterns import linear_relations, measured_steps, row_labels
from .region import Region
from .request import AnalysisProblem
from .roles import Roles, assign_roles, spelled_out

_FEWEST_GROUPS = 50
_SHARE_OF_NONE = 0.2


class Study(Message):
    """`table` holds the usable rows: first the inputs, then the outputs."""

    table: Table
    source_rows: IntArray
    """Each row's position in the user's table."""
    units: IntArray
    """Equal for rows that are held out together."""
    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    goals: dict[str, Goal]
    """Those on outputs first, in the outputs' order."""
    constraints: tuple[Constraint, ...]
    notes: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.table.names[: len(self.inputs)]

    @property
    def measured(self) -> FloatArray:
        return self.table.values[:, len(self.inputs) :]

    @cached_property
    def points(self) -> FloatArray:
        """The rows' inputs as the optimizer writes them. A gap becomes the median, or the commonest choice."""
        points = self.table.values[:, : len(self.inputs)].copy()
        for values, given in zip(points.T, self.inputs, strict=True):
            if given.levels:
                own = (*self.table.levels[given.name], GAP)
                codes = np.array([given.levels.index(level) if level in given.levels else -1 for level in own])
                codes = codes[np.nan_to_num(values, nan=-1).astype(int)]
                values[:] = np.where(codes < 0, np.bincount(codes[codes >= 0], minlength=1).argmax(), codes)
            else:
                values[np.isnan(values)] = np.nanmedian(values)
        return points

    def as_table(self, points: FloatArray) -> Table:
        """Rows of inputs, as models read them."""
        return Table(
            names=self.names, values=points, levels={each.name: each.levels for each in self.inputs if each.levels}
        )

    def regression(self) -> RegressionProblem:
        return RegressionProblem(
            data=self.table, target=self.outputs, features=self.names, group=self.units, test_fraction=0
        )


def set_up(request: AnalysisProblem) -> Study:
    """Check a request against its table. Every mistake that can be found without fitting a model is found here."""
    problem, guessed = _with_outputs(_with_categories(spelled_out(request)))
    roles = assign_roles(problem)
    problem, wild = _without_wild_outputs(problem, roles.outputs)
    training, notes = _training(problem, roles)
    notes += [*guessed, *wild]
    table = training.problem().data
    inputs = [_input(problem, table, name, training.encoding.levels.get(name)) for name in training.features]
    steps = measured_steps(table, [each.name for each in inputs if not each.levels])
    inputs = [_on_steps(problem, each, steps.get(each.name, ())) for each in inputs]
    if stepped := [each.name for each in inputs if each.steps]:
        notes.append(f"Kept the {counted('input', stepped)} to the measured values; `kinds` can make one real.")
    for name in (name for constraint in problem.constraints for name in constraint.weights if name in table.levels):
        raise InputError(f"the input {name!r} is categorical, so it cannot be in a linear constraint")
    constraints = list(problem.constraints)
    Region(inputs, constraints).anchor()
    for relation in linear_relations(table, [each.name for each in inputs if not each.levels]):
        try:
            Region(inputs, [*constraints, relation]).anchor()
        except InputError:
            notes.append(f"Every row obeys {relation}, but the request rules that out.")
        else:
            constraints.append(relation)
            notes.append(f"Every row obeys {relation}, so proposals do too.")
    ordered = [name for name in (*roles.outputs, *training.features) if name in problem.goals]
    return Study(
        table=table,
        source_rows=training.rows,
        units=_units(problem, training, table),
        inputs=tuple(inputs),
        outputs=roles.outputs,
        goals={name: _scaled(problem.goals[name], table, name) for name in ordered},
        constraints=tuple(constraints),
        notes=tuple(notes),
    )


def _with_outputs(problem: AnalysisProblem) -> tuple[AnalysisProblem, list[str]]:
    """Where one of several goals is a minimum or a maximum, ask the rows whether its column is an output."""
    roles = assign_roles(problem)
    if problem.inputs is not None or problem.outputs is not None:
        return problem, []
    goals = {name: problem.goals[name] for name in roles.outputs}
    if len(goals) < 2 or not any(goal.direction for goal in goals.values()):
        return problem, []
    tamed, _ = _without_wild_outputs(problem, roles.outputs)
    training, _ = _training(tamed, Roles(None, roles.outputs[:1], (*roles.named_inputs, *roles.outputs[1:])))
    inputs = [name for name in training.features if name not in roles.outputs]
    settable, notes = set_and_measured(tamed.data, inputs, goals)
    return problem.replace(outputs=[name for name in roles.outputs if name not in settable]), notes


def _with_categories(problem: AnalysisProblem) -> AnalysisProblem:
    """Turn the numeric columns that `kinds` calls categorical into text."""
    table = problem.data
    for name, kind in problem.kinds.items():
        if name in table.levels and kind != "categorical":
            raise InputError(f"the column {name!r} holds text, so it cannot be {kind}")
        if name not in table.levels and kind == "categorical":
            values = table.values.copy()
            cells = values[:, table.index(name)]
            known = ~np.isnan(cells)
            numbers, cells[known] = np.unique(cells[known], return_inverse=True)
            table = table.replace(values=values, levels=table.levels | {name: tuple(map(_label, numbers))})
    return problem.replace(data=table)


def _without_wild_outputs(problem: AnalysisProblem, outputs: tuple[str, ...]) -> tuple[AnalysisProblem, list[str]]:
    """One mistyped measurement would bend every model, and draw a search for the maximum to itself."""
    table, notes = problem.data, []
    for name in () if problem.keep_wild else outputs:
        cells = table.values[:, [table.index(name)]]
        for _, wildest, count, low, high in wild_values(cells, np.fmin.reduce(cells), np.fmax.reduce(cells)):
            if count <= 1 + len(cells) // 100:
                values = table.values.copy()
                values[((cells < low) | (cells > high))[:, 0], table.index(name)] = np.nan
                table = table.replace(values=values)
                notes.append(f"Took {wildest:g} in {name!r} for a mistake, and so a gap; keep_wild=true keeps it.")
    return problem.replace(data=table), notes


def _training(problem: AnalysisProblem, roles: Roles) -> tuple[TrainingSet, list[str]]:
    table = problem.data
    asked = (*roles.named_inputs, *(roles.inputs or ()), *roles.outputs, *problem.exclude, problem.group)
    labels = [name for name, levels in table.levels.items() if len(levels) > len(table.values) / 2]
    unsettable = [name for name in (*table.dates, *labels) if name not in asked]
    prepared = prepare(
        RegressionProblem(
            data=table,
            target=roles.outputs,
            features=roles.inputs,
            include=roles.named_inputs,
            exclude=(*problem.exclude, *unsettable),
            group=problem.group,
            test_fraction=0,
        )
    )
    if not prepared.training.features:
        raise InputError("no input varies in the data, so there is nothing to learn from")
    notes = list(prepared.notes)
    if unsettable and roles.inputs is None:
        notes.append(f"Set aside the {counted('column', unsettable)}: dates and names are not settings.")
    return prepared.training, notes


def _input(problem: AnalysisProblem, table: Table, name: str, common: tuple[str, ...] | None) -> Input:
    if common is not None:
        # Where many cells are empty, that means "none", which is a choice like any other.
        none = (GAP,) if np.isnan(table.values[:, table.index(name)]).mean() > _SHARE_OF_NONE else ()
        return _category(problem, (*table.levels[name], *none), name, common)
    cells = table.values[:, table.index(name)]
    cells = cells[~np.isnan(cells)]
    if not len(cells):
        raise InputError(f"the input {name!r} has no values")
    low, high = _range(problem, name, cells.min(), cells.max())
    whole = (cells == np.rint(cells)).all() and math.ceil(low) <= high
    return Input(name=name, kind=problem.kinds.get(name, "integer" if whole else "real"), low=low, high=high)


def _range(problem: AnalysisProblem, name: str, least: float, most: float) -> tuple[float, float]:
    """The limits of a numeric input. A value or range under `goals` binds it as exactly as `fixed` and `bounds` do."""
    bounds = problem.bounds.get(name, (None, None))
    if len(bounds) != 2:
        raise InputError(f"the bounds of {name!r} must be [low, high], with null for an end left as measured")
    goal = problem.goals.get(name)
    limits = [bounds, (problem.fixed.get(name),) * 2, (goal.low, goal.high) if goal else (None, None)]
    lows, highs = ([_number(name, end) for end in ends if end is not None] for ends in zip(*limits, strict=True))
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    if low > high:
        raise InputError(f"the input {name!r} cannot be both at least {low:g} and at most {high:g}")
    return (low if math.isfinite(low) else min(least, high)), (high if math.isfinite(high) else max(most, low))


def _number(name: str, given: float | str) -> float:
    try:
        if not math.isnan(number := float(given)):
            return number
    except ValueError:
        pass
    raise InputError(f"the input {name!r} holds numbers, so it cannot be {given!r}")


def _category(problem: AnalysisProblem, known: tuple[str, ...], name: str, common: tuple[str, ...]) -> Input:
    if name in problem.goals:
        raise InputError(f"the column {name!r} is categorical, so it can have no goal; use fixed or bounds")

    def level(given: float | str | None) -> str:
        if found := matches(_label(given), known):
            return known[found[0]]
        raise InputError(unknown(f"value of {name!r}:", _label(given), known))

    if name in problem.bounds:
        levels = tuple(dict.fromkeys(map(level, problem.bounds[name])))
    else:
        levels = tuple(each for each in common if each in known) or known
    if name in problem.fixed:
        if (chosen := level(problem.fixed[name])) not in levels and name in problem.bounds:
            raise InputError(f"the input {name!r} is fixed at {chosen!r}, which its bounds leave out")
        levels = (chosen,)
    if not levels:
        raise InputError(f"the bounds of {name!r} allow no value")
    return Input(name=name, kind="categorical", levels=levels)


def _label(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _on_steps(problem: AnalysisProblem, given: Input, steps: tuple[float, ...]) -> Input:
    constrained = any(given.name in constraint.weights for constraint in problem.constraints)
    if given.name in problem.kinds or given.low == given.high or constrained:
        return given
    return given.replace(steps=tuple(step for step in steps if given.low <= step <= given.high))


def _units(problem: AnalysisProblem, training: TrainingSet, table: Table) -> IntArray:
    """Rows that differ only in fixed inputs, such as one mix at several ages, say little about a new proposal."""
    free = [j for j, name in enumerate(training.features) if name not in problem.fixed]
    if problem.group is None and free:
        labels = row_labels(table.values[:, free])
        if labels.max() >= max(_FEWEST_GROUPS, len(labels) // 10):
            return labels
    return training.units


def _scaled(goal: Goal, table: Table, name: str) -> Goal:
    return goal.replace(scale=goal.scale or float(np.nanstd(table.values[:, table.index(name)])) or 1.0)
