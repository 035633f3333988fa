"""Linear constraints on named inputs, and their written form."""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import FiniteFloat, model_validator

from optnet import InputError, Message

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NAME = r"""`[^`]+`|"[^"]+"|'[^']+'|[^-+*/<>=`"'\s][^-+*/<>=`"]*"""
_TERM = re.compile(
    rf"\s*(?P<sign>[-+])?\s*(?:(?P<constant>{_NUMBER})\s*(?=[-+<>=]|$)"
    rf"|(?:(?P<factor>{_NUMBER})(?:\s*\*\s*|\s+))?(?P<name>{_NAME})\s*(?:\*\s*(?P<times>{_NUMBER})\s*)?)"
)
_RELATION = re.compile(r"<=|>=|==?")
_CONSTANT = ""


class Constraint(Message):
    """`low <= sum of weight * input <= high`. Written short, it is text such as `a + 2*b <= 10` or `a + b = 1`."""

    weights: dict[str, FiniteFloat]
    """Each input's factor."""
    low: FiniteFloat | None = None
    """The least that the sum may be."""
    high: FiniteFloat | None = None
    """The most that the sum may be."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return _parse(given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self.weights.values()) or (self.low is None and self.high is None):
            raise InputError("a constraint needs at least one input and one limit")
        return self

    def __str__(self) -> str:
        terms = " ".join(
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g}*'}{name}"
            for name, weight in self.weights.items()
        ).removeprefix("+ ")
        if self.low == self.high:
            return f"{terms} = {self.low:g}"
        if self.high is None:
            return f"{terms} >= {self.low:g}"
        return f"{'' if self.low is None else f'{self.low:g} <= '}{terms} <= {self.high:g}"


def _parse(text: str) -> dict[str, Any]:
    sides, relations = _sides(text)
    match relations:
        case [relation]:
            weights = _difference(*sides)
            limit = 0.0 - weights.pop(_CONSTANT, 0.0)
            low, high = (None if relation == "<=" else limit), (None if relation == ">=" else limit)
        case ["<=", "<="] | [">=", ">="] if sides[0].keys() == sides[2].keys() == {_CONSTANT}:
            weights = sides[1]
            offset = weights.pop(_CONSTANT, 0.0)
            low, high = (side[_CONSTANT] - offset for side in sides[:: 2 if relations[0] == "<=" else -2])
        case _:
            raise _unreadable(text)
    return {"weights": weights, "low": low, "high": high}


def _sides(text: str) -> tuple[list[dict[str, float]], list[str]]:
    """The sums in the text, as factors by name, and the relations between them."""
    sides: list[dict[str, float]] = [{}]
    relations: list[str] = []
    position = 0
    while position < len(text):
        if sides[-1] and (relation := _RELATION.match(text, position)):
            relations.append(relation[0])
            sides.append({})
            position = relation.end()
        elif (term := _TERM.match(text, position)) and (term["sign"] or not sides[-1]):
            name = (term["name"] or _CONSTANT).strip().strip("`\"'")
            factor = float(f"{term['sign'] or ''}{term['constant'] or term['factor'] or 1}") * float(term["times"] or 1)
            sides[-1][name] = sides[-1].get(name, 0.0) + factor
            position = term.end()
        else:
            raise _unreadable(text)
    if not sides[-1]:
        raise _unreadable(text)
    return sides, relations


def _difference(left: Mapping[str, float], right: Mapping[str, float]) -> dict[str, float]:
    return {name: left.get(name, 0.0) - right.get(name, 0.0) for name in {**left, **right}}


def _unreadable(text: str) -> InputError:
    return InputError(
        f"cannot read the constraint {text!r}: expected sums joined by =, <= or >=, as in 'a + 2*b <= 10'; "
        "write a ratio as 'a <= 0.5*b', and put a name that holds one of + - * / < > = in `backticks`"
    )
