"""Choosing the transform, the layers and the method from the training rows, and training the chosen networks."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

import optnet
from optnet import FloatArray

from .enforcement import penalize, penalize_and_prove
from .perceptron import Perceptron
from .proof import box_work
from .sample import Sample, Trainer

Method: TypeAlias = Literal["proof", "construction", "penalty", "backpropagation"]

_POWERS = (1.0, 0.0, -0.5)
_LADDER = ((4,), (8,), (16,), (24,))
_CONSTRAINED_LADDER = ((4,), (8, 6), (12, 12), (20, 20))
_LARGE = (48, 24)
_PILOT_ROWS = 3000
_PILOT_STEPS = 40
_FULL_STEPS = 160
_WORTHWHILE = 0.97
"""A larger network must bring the error down to this share."""
_MOST_PROVED_INPUTS = 6
_PROOF_WORK = 2e6
_MEMBERS_WORK = 2.5e6
_MOST_MEMBERS = 5


class Fit(NamedTuple):
    """A trained function, and the choices behind it."""

    function: Perceptron
    method: Method
    power: float
    hidden: tuple[int, ...]
    members: int


@dataclass
class Fitter:
    """One fit in progress. What is None is chosen from the sample, and `work` adds up all that it tries."""

    sample: Sample
    method: Method | None
    power: float | None
    hidden: tuple[int, ...] | None
    members: int | None
    rng: np.random.Generator
    work: float = 0.0

    def fit(self) -> Fit:
        self.sample = replace(self.sample, power=self._best_power() if self.power is None else self.power)
        method = self._first_method()
        hidden = self.hidden or self._best_hidden(method == "construction")
        trainers = self._members(method, hidden)
        if not trainers:
            method = "construction"
            hidden = self.hidden or self._best_hidden(constrained=True)
            trainers = self._members(method, hidden)
        return Fit(self.sample.function(trainers), method, self.sample.power, hidden, len(trainers))

    def quick_errors(self) -> FloatArray:
        """Each target's expected error after one short training, without a proof. Needs `power` and `hidden`."""
        assert self.power is not None and self.hidden
        return self._pilot(replace(self.sample, power=self.power), self.hidden, self.method == "construction")

    def _first_method(self) -> Method:
        if not self.sample.directions.any():
            return "backpropagation"
        return self.method or ("proof" if len(self.sample.directions) <= _MOST_PROVED_INPUTS else "construction")

    def _best_power(self) -> float:
        if not (self.sample.y > 0).all(axis=0).any():
            return 1.0
        few = self.sample.thinned(_PILOT_ROWS, self.rng)
        best, lowest = 1.0, np.inf
        for power in _POWERS:
            error = _typical(self._pilot(replace(few, power=power), _LADDER[0], constrained=False))
            if error >= lowest:
                break
            best, lowest = power, error
        return best

    def _best_hidden(self, constrained: bool) -> tuple[int, ...]:
        """Climb a ladder of sizes until it stops paying."""
        ladder = _CONSTRAINED_LADDER if constrained else _LADDER
        if not self.sample.affords_marquardt(ladder[0]):
            return _LARGE
        few = self.sample.thinned(_PILOT_ROWS, self.rng)
        best, lowest = ladder[0], np.inf
        for hidden in filter(self.sample.affords_marquardt, ladder):
            error = _typical(self._pilot(few, hidden, constrained))
            if error >= _WORTHWHILE * lowest:
                break
            best, lowest = hidden, error
        return best

    def _pilot(self, sample: Sample, hidden: tuple[int, ...], constrained: bool) -> FloatArray:
        optnet.progress("choosing the network")
        trainer = sample.trainer(hidden, constrained, self.rng)
        trainer.train(_PILOT_STEPS)
        self.work += trainer.work
        return sample.errors(trainer)

    def _members(self, method: Method, hidden: tuple[int, ...]) -> list[Trainer]:
        """The networks to average: by default as many as are cheap. None at all if the first cannot be proved."""
        trainers: list[Trainer] = []
        wanted = self.members or (1 if self.hidden else _MOST_MEMBERS)
        start = self.work
        for number in range(wanted):
            optnet.progress("training networks", number, wanted)
            trainer = self._trained(method, hidden)
            if trainers and optnet.stopping():
                break
            if trainer is None:
                break
            trainers.append(trainer)
            if not self.members and (self.work - start) / len(trainers) * (len(trainers) + 1) > _MEMBERS_WORK:
                break
        return trainers

    def _trained(self, method: Method, hidden: tuple[int, ...]) -> Trainer | None:
        trainer = self.sample.trainer(hidden, method == "construction", self.rng)
        succeeded = True
        if method == "proof":
            boxes = int(_PROOF_WORK / box_work(trainer.architecture, self.sample.directions))
            succeeded = penalize_and_prove(trainer, self.sample, boxes, self.rng)
        elif method == "penalty":
            penalize(trainer, self.sample)
        else:
            trainer.train(_FULL_STEPS)
        self.work += trainer.work
        return trainer if succeeded else None


def _typical(errors: FloatArray) -> float:
    """The geometric mean, in which every target counts alike whatever its unit."""
    return float(np.exp(np.log(errors + np.finfo(np.float64).tiny).mean()))
