"""The fitted perceptron as a regression model, and what is known about its monotonicity."""

from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from optnet import FloatArray, InputError, Message

from ..regression import Model, TrainingSet
from ..tables import read_table
from .perceptron import Perceptron
from .reading import Reading


class Guarantee(Message):
    """In which columns a model is monotone, for every input, and how that is known."""

    kind: Literal["proof", "construction", "none"] = "none"
    """By branch and bound, by the signs of the weights, or not at all."""
    increasing: tuple[str, ...] = ()
    """Columns in which no prediction ever falls."""
    decreasing: tuple[str, ...] = ()
    """Columns in which no prediction ever rises."""

    @classmethod
    def of(cls, training: TrainingSet, kind: Literal["proof", "construction"]) -> Self:
        """For the directions of those columns that are among the features."""
        increasing = tuple(name for name in training.features if name in training.increasing)
        decreasing = tuple(name for name in training.features if name in training.decreasing)
        return cls(kind=kind, increasing=increasing, decreasing=decreasing) if increasing or decreasing else cls()

    def describe(self) -> str:
        """The guarantee as a sentence."""
        if self.kind == "none":
            return "none: the model is not known to be monotone in any column"
        claims = (("increasing", self.increasing), ("decreasing", self.decreasing))
        claimed = " and ".join(f"{direction} in {', '.join(names)}" for direction, names in claims if names)
        how = "proved by branch and bound" if self.kind == "proof" else "by construction"
        return f"{claimed}, in and beyond the data's range: {how}"


class MonotoneModel(Model):
    """The mean of `members` perceptrons with these `hidden` layers, on targets transformed by `power`."""

    network: Perceptron
    """The function of the encoded columns."""
    guarantee: Guarantee
    hidden: tuple[int, ...]
    members: int
    power: float

    @cached_property
    def function(self) -> Perceptron:
        """The function of the raw features, in their order, for callers that have a matrix and little time."""
        if self.encoding.levels:
            raise InputError(f"the column {next(iter(self.encoding.levels))!r} holds text, so it has no raw value")
        return self.network.after(Reading(self.encoding.center, self.encoding.scale, np.zeros(len(self.features))))

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        return self.network.evaluate(x)[0]

    def derivatives(self, table: Any) -> FloatArray:
        """`[row, target, feature]`: each prediction's slope in each feature, or NaN for a feature that is text."""
        x = self.encoding.encode(read_table(table, self.encoding.kinds))
        slopes = self.network.evaluate(x, slopes=x.shape[1])[1] / self.encoding.scale
        first_columns = np.searchsorted(self.encoding.owners, np.arange(len(self.features)))
        return np.where([name in self.encoding.levels for name in self.features], np.nan, slopes[:, :, first_columns])

    def describe(self) -> str:
        count = "a perceptron" if self.members == 1 else f"the mean of {self.members} perceptrons"
        transform = {1.0: "", 0.0: ", on the target's logarithm"}.get(
            self.power, f", on the target to the {self.power:g}"
        )
        return f"{count} with {' + '.join(map(str, self.hidden))} hidden units{transform}"

    def to_json(self) -> dict[str, Any]:
        choices = {"hidden": list(self.hidden), "members": self.members, "power": self.power}
        return super().to_json() | choices | {"guarantee": self.guarantee.to_json()}
