"""The rows that networks learn from, and the way from a trained network to a finished function."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from optnet import FloatArray, IntArray

from .activation import Reals
from .adam import Adam
from .architecture import Architecture
from .marquardt import Marquardt, suits_marquardt
from .objective import Examples, as_columns, rising_tangents
from .perceptron import Perceptron
from .propagation import Pass
from .transform import Transform

Layers: TypeAlias = tuple[int, ...]
Trainer: TypeAlias = Marquardt | Adam
_MARGIN = 0.05
"""How far past the data, as a share of each input's range, the network itself is used."""
_VALIDATION_PARTS = 8
_SLOPE_ROWS = 1000


@dataclass(frozen=True)
class Sample:
    """Standardized inputs `x`, targets `y` in their own units, and the power that transforms the targets.

    `units` numbers the sets of rows, such as repeats, that validation must not part.
    """

    x: FloatArray
    y: FloatArray
    directions: IntArray
    units: IntArray
    power: float = 1.0
    stress: float = 1.0

    @cached_property
    def transform(self) -> Transform:
        return Transform.learn(self.y, self.power)

    @cached_property
    def examples(self) -> Examples:
        targets, emphasis = self.transform.targets(self.y), self.transform.emphasis(self.y, self.stress)
        return Examples(*map(as_columns, (self.x, targets, emphasis)))

    @cached_property
    def ranges(self) -> FloatArray:
        """Each input's lowest value, highest value and margin."""
        low, high = self.x.min(axis=0), self.x.max(axis=0)
        return np.stack([low, high, _MARGIN * np.where(high > low, high - low, 1.0)])

    @property
    def domain(self) -> tuple[FloatArray, FloatArray]:
        """The box that every input is brought into before the network sees it."""
        low, high, margin = self.ranges
        return low - margin, high + margin

    def thinned(self, rows: int, rng: np.random.Generator) -> "Sample":
        """At most this many of the rows."""
        if len(self.x) <= rows:
            return self
        return self.take(rng.choice(len(self.x), rows, replace=False))

    def take(self, kept: IntArray) -> "Sample":
        return replace(self, x=self.x[kept], y=self.y[kept], units=self.units[kept])

    def architecture(self, hidden: Layers) -> Architecture:
        return Architecture(self.x.shape[1], hidden, self.y.shape[1])

    def suits_marquardt(self, hidden: Layers) -> bool:
        return suits_marquardt(self.architecture(hidden), len(self.x))

    def trainer(self, hidden: Layers, constrained: bool, rng: np.random.Generator) -> Trainer:
        """A new network, with the optimizer that suits its size."""
        architecture = self.architecture(hidden)
        signs = architecture.signs(self.directions) if constrained else np.zeros(architecture.size)
        if self.suits_marquardt(hidden):
            return Marquardt(architecture, self.examples, rng, signs)
        distinct, ranks = np.unique(self.units, return_inverse=True)
        held = rng.permutation(len(distinct))[ranks] % _VALIDATION_PARTS == 0
        return Adam(architecture, self.examples, rng, signs, held)

    def function(self, trainers: list[Trainer]) -> Perceptron:
        """The mean of these networks, continued beyond the data with its mean slope in each directed input."""
        architecture, weights = trainers[0].architecture.averaged([trainer.weights for trainer in trainers])
        slopes = np.zeros((architecture.outputs, architecture.inputs))
        if self.directions.any():
            points = self.examples.points[:, :: 1 + len(self.x) // _SLOPE_ROWS]
            forward = Pass(architecture, weights, points, rising_tangents(self.directions))
            slopes[:, self.directions != 0] = forward.slopes.mean(axis=2).T.clip(min=0)
        return Perceptron.assemble(architecture, weights, self.ranges, slopes * self.directions, self.transform)

    def errors(self, trainer: Trainer, relative: bool = False) -> FloatArray:
        """Each target's expected mean absolute error on new rows.

        With `relative`, a transformed target gives its relative error times its geometric mean. That compares with
        an absolute error as the likelihoods of the two kinds of noise do.
        """
        rows, inflation = trainer.validation()
        errors = np.abs(self.function([trainer]).evaluate(self.x[rows])[0] - self.y[rows])
        if relative:
            errors /= np.where(self.transform.power == 1, 1.0, self.y[rows] / self.transform.unit)
        return np.asarray(inflation * errors.mean(axis=0))


def expected_residuals(trainer: Trainer) -> FloatArray:
    """Each output's expected mean absolute residual on new rows."""
    rows, inflation = trainer.validation()
    return np.asarray(inflation * np.abs(_residuals(trainer, rows)).mean(axis=1), np.float64)


def misfit(trainer: Trainer) -> float:
    """The error in the units of training, which compares networks under one transform and is less noisy."""
    return typical(expected_residuals(trainer))


def typical(errors: FloatArray) -> float:
    """The geometric mean, in which every target counts alike whatever its unit."""
    return float(np.exp(np.log(errors + np.finfo(np.float64).tiny).mean()))


def averaging_gain(trainers: list[Trainer], wanted: int) -> float:
    """The share of the squared error that averaging `wanted` networks would save, by how much these disagree."""
    rows, inflation = trainers[0].validation()
    residuals = np.array([_residuals(trainer, rows) for trainer in trainers])
    disagreement, error = residuals.var(axis=0, ddof=1).mean(axis=1), (residuals.mean(axis=0) ** 2).mean(axis=1)
    # The fewer rows per degree of freedom, the more they disagree elsewhere than on their own rows.
    return float(inflation**4 * (disagreement / (error + 1e-12)).max() * (1 / len(trainers) - 1 / wanted))


def _residuals(trainer: Trainer, rows: IntArray) -> Reals:
    examples = trainer.examples.take(rows)
    return examples.residuals(Pass(trainer.architecture, trainer.weights, examples.points).values)
