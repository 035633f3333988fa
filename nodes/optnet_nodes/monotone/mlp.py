"""The node."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

import optnet
from optnet import FloatArray, InputError

from ..regression import RegressionProblem, RegressionResult, Regressor, TrainingSet
from .model import Guarantee, MonotoneModel
from .result import MonotoneResult, Progress

if TYPE_CHECKING:
    from .fitting import Fitter

_SCORING_LAYERS = (4,)
_MOSTLY = 0.75
"""Generalized cross-validation needs independent rows: so many of them must be no repeat and share no group."""
_MOST_UNITS = 4096


def _as_layers(widths: Any) -> Any:
    return (widths,) if isinstance(widths, int) else widths


Layers = Annotated[tuple[PositiveInt, ...], Field(min_length=1, max_length=16), BeforeValidator(_as_layers)]


class MonotoneMLP(Regressor):
    """A multilayer perceptron that is monotone in the problem's `increasing` and `decreasing` columns."""

    hidden: Layers | None = None
    """The units in each hidden layer, such as 10 or [16, 8]; by default chosen from the training rows."""
    method: Literal["auto", "proof", "construction", "penalty", "backpropagation"] = "auto"
    """How directions are kept. `penalty`, the paper's method alone, and `backpropagation` guarantee nothing."""
    power: Annotated[float, Field(ge=-1, le=1)] | None = None
    """The Box-Cox power for positive targets, 1 for none and 0 for the logarithm; by default chosen."""
    members: Annotated[int, Field(ge=1, le=32)] | None = None
    """How many networks are averaged; by default 1 if `hidden` is set, and otherwise up to 5."""

    honours_directions: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if sum(self.hidden or ()) * (self.members or 1) > _MOST_UNITS:
            raise InputError(f"hidden and members ask for more than {_MOST_UNITS:,} units in all")
        return self

    @optnet.serves
    def fit(self, problem: RegressionProblem) -> MonotoneResult:
        """Learn from the training rows, test on the others, then refit on all."""
        return self.fit_as(MonotoneResult, problem)

    def learn(self, training: TrainingSet) -> MonotoneResult:
        return self._learned(training, None)

    def _learned(self, training: TrainingSet, earlier: Progress | None) -> MonotoneResult:
        fitter = self._fitter(training, earlier)
        fit = fitter.fit()
        guarantee = Guarantee()
        if fit.method in ("proof", "construction"):
            guarantee = Guarantee.of(training, fit.method)
        elif training.directions.any():
            optnet.warn(f"the method {fit.method} does not guarantee a monotone model")
        if self.method == "proof" and fit.method == "construction":
            optnet.warn("no proof was found within the work allowed, so the model is monotone by construction")
        if fitter.wild is not None:
            _warn_of(fitter.wild, training)
        model = MonotoneModel(
            encoding=training.encoding,
            targets=training.targets,
            network=fit.function,
            guarantee=guarantee,
            hidden=fit.hidden,
            members=fit.members,
            power=fit.power,
        )
        return MonotoneResult(
            features=training.features, model=model, guarantee=guarantee, work=fitter.work, progress=fit.progress
        )

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> MonotoneResult:
        """Keep what the training rows chose, and train their networks further."""
        model = cast(MonotoneModel, learned.model)
        choices: dict[str, Any] = {"power": model.power, "hidden": model.hidden, "members": model.members}
        if model.guarantee.kind == "construction":
            choices["method"] = "construction"
        earlier = cast(MonotoneResult, learned).progress
        same_columns = everything.encoding.names == model.encoding.names
        return self.replace(choices)._learned(everything, earlier if same_columns else None)

    def assess(self, training: TrainingSet) -> tuple[float, float]:
        """A search compares many subsets, so unless it asks for cross-validation it gets one small network's error."""
        if training.estimate == "cross-validation":
            return super().assess(training)
        method = self.method if self.method in ("penalty", "backpropagation") else "construction"
        power = 1.0 if self.power is None else self.power
        small = self.replace({"hidden": self.hidden or _SCORING_LAYERS, "members": 1, "method": method, "power": power})
        independent = not training.ordered and len(np.unique(training.units)) > _MOSTLY * len(training.rows)
        if training.estimate == "validation" or not independent or not training.features:
            return Regressor.assess(small, training)
        fitter = small._fitter(training)
        return float(fitter.quick_errors() @ training.target_weights), fitter.work

    def _fitter(self, training: TrainingSet, earlier: Progress | None = None) -> "Fitter":
        from .fitting import Fitter
        from .sample import Sample

        sample = Sample(training.x, training.y, training.directions, training.units)
        method = None if self.method == "auto" else self.method
        return Fitter(sample, method, self.power, self.hidden, self.members, optnet.rng(), earlier)


def _warn_of(wild: FloatArray, training: TrainingSet) -> None:
    distances = np.abs(wild - np.median(training.y, axis=0)) * training.target_weights
    row, target = np.unravel_index(distances.argmax(), distances.shape)
    rows = "a row" if len(wild) == 1 else f"{len(wild):,} rows"
    optnet.warn(
        f"MonotoneMLP did not learn from {rows} whose target is far from the rest, and which no feature explains: "
        f"{training.targets[target]!r} is {wild[row, target]:g} there"
    )
