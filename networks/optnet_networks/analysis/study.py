"""From a request to checked rows, the inputs as the optimizer takes them, and goals with their scales."""

from functools import cached_property

import numpy as np

from optnet import FloatArray, InputError, IntArray, Message
from optnet_nodes.regression import RegressionProblem, TrainingSet
from optnet_nodes.regression.encoding import GAP
from optnet_nodes.regression.preparation import prepare
from optnet_nodes.tables import Table
from optnet_nodes.tables.names import counted
from optnet_nodes.tables.wild import wild_values

from .choices import inputs_of, with_categories
from .constraints import Constraint
from .contract import Input
from .dependence import set_and_measured
from .goals import Goal
from .patterns import linear_relations, row_labels
from .region import Region
from .request import AnalysisProblem
from .roles import Roles, assign_roles, spelled_out

_FEWEST_GROUPS = 50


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
    problem, wild = _without_wild_values(with_categories(spelled_out(request)))
    problem, guessed = _with_outputs(problem)
    roles = assign_roles(problem)
    training, notes = _training(problem, roles)
    notes += [*guessed, *wild]
    table = training.problem().data
    inputs = inputs_of(problem, table, training.features, training.encoding.levels)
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
    training, _ = _training(problem, Roles(None, roles.outputs[:1], (*roles.named_inputs, *roles.outputs[1:])))
    inputs = [name for name in training.features if name not in roles.outputs]
    settable, notes = set_and_measured(problem.data, inputs, goals)
    return problem.replace(outputs=[name for name in roles.outputs if name not in settable]), notes


def _without_wild_values(problem: AnalysisProblem) -> tuple[AnalysisProblem, list[str]]:
    """One mistyped cell would bend every model, stretch its input's range or draw a search for the most to itself."""
    if problem.keep_wild:
        return problem, []
    table = problem.data
    notes: list[str] = []
    used = {*(problem.inputs or table.names), *(problem.outputs or ()), *problem.goals}
    used -= {*table.levels, *table.dates, *problem.exclude, problem.group}
    values = table.values
    for column, wildest, count, low, high in wild_values(table.values, np.fmin.reduce(values), np.fmax.reduce(values)):
        if (name := table.names[column]) in used and count <= 1 + len(values) // 100:
            values = values if notes else values.copy()
            values[(values[:, column] < low) | (values[:, column] > high), column] = np.nan
            notes.append(f"Took {wildest:g} in {name!r} for a mistake, and so a gap; keep_wild=true keeps it.")
    return problem.replace(data=table.replace(values=values)), notes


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
