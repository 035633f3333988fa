"""What each input may be set to, by the request and the measured rows."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from optnet import InputError, unknown
from optnet_nodes.regression.encoding import GAP
from optnet_nodes.tables import Table
from optnet_nodes.tables.names import matches

from .contract import Input
from .patterns import measured_steps
from .request import AnalysisProblem

_SHARE_OF_NONE = 0.2


def with_categories(problem: AnalysisProblem) -> AnalysisProblem:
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


def inputs_of(
    problem: AnalysisProblem, table: Table, names: Sequence[str], common: Mapping[str, tuple[str, ...]]
) -> list[Input]:
    """`common` has the text columns' levels that the models know."""
    steps = measured_steps(table, [name for name in names if name not in common])
    return [_on_steps(problem, _input(problem, table, name, common.get(name)), steps.get(name, ())) for name in names]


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
