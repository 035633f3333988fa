"""Which columns a request means, and which of them are inputs and which outputs."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from optnet import InputError
from optnet_nodes.tables import Table
from optnet_nodes.tables.names import counted, folded, matches

from .request import AnalysisProblem

Item = TypeVar("Item")


class Roles(NamedTuple):
    """`inputs` is None where they are all the usable columns that remain."""

    inputs: tuple[str, ...] | None
    outputs: tuple[str, ...]
    named_inputs: tuple[str, ...]
    """The inputs that the request says something about."""


def column(table: Table, name: str) -> str:
    """The table's own spelling of a name, or of the one name that holds these words."""
    if not matches(name, table.names):
        words = re.compile(rf"(?<![^\W_]){re.escape(folded(name))}(?![^\W_])")
        found = [candidate for candidate in table.names if words.search(folded(candidate))]
        if len(found) > 1:
            raise InputError(f"the column {name!r} could be any of the {counted('column', found)}")
        if found:
            return found[0]
    return table.names[table.index(name)]


def spelled_out(problem: AnalysisProblem) -> AnalysisProblem:
    """The request with every column named as the table names it."""
    table = problem.data

    def names(given: Iterable[str] | None) -> tuple[str, ...] | None:
        return None if given is None else tuple(dict.fromkeys(column(table, name) for name in given))

    def keyed(given: Mapping[str, Item], field: str) -> dict[str, Item]:
        found = [column(table, name) for name in given]
        if len(set(found)) < len(found):
            raise InputError(f"{field} names the column {max(found, key=found.count)!r} twice")
        return dict(zip(found, given.values(), strict=True))

    return problem.replace(
        **{field: names(problem[field]) for field in ("inputs", "outputs", "exclude")},
        **{field: keyed(problem[field], field) for field in ("goals", "fixed", "bounds", "kinds")},
        constraints=[each.replace(weights=keyed(each.weights, "a constraint")) for each in problem.constraints],
        group=problem.group and column(table, problem.group),
    )


def assign_roles(problem: AnalysisProblem) -> Roles:
    """Sort a spelled-out request's columns, or say which of its fields disagree."""
    constrained = [name for constraint in problem.constraints for name in constraint.weights]
    steered = dict.fromkeys([*problem.fixed, *problem.bounds, *problem.kinds, *constrained])
    if problem.outputs is not None:
        outputs = problem.outputs
    elif problem.inputs is not None:
        outputs = tuple(name for name in problem.goals if name not in problem.inputs)
    else:
        outputs = tuple(name for name in problem.goals if name not in steered)
    if not set(outputs) & set(problem.goals):
        raise InputError(
            "no goal names an output: every column with a goal is an input, or is fixed, bounded or constrained. "
            "To limit an output, give it a goal such as [low, high]"
        )
    named = tuple({**steered, **dict.fromkeys(name for name in problem.goals if name not in outputs)})
    for name in (*named, *(problem.inputs or ())):
        if name in outputs:
            raise InputError(f"the column {name!r} is an output, so it cannot be set, bounded or constrained")
        if problem.inputs is not None and name not in problem.inputs:
            raise InputError(f"the column {name!r} is used as an input, but is not listed in inputs")
    if both := [name for name in (*named, *outputs) if name in problem.exclude]:
        raise InputError(f"the column {both[0]!r} is in exclude, but is used too")
    return Roles(problem.inputs, outputs, named)
