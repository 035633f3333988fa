"""One fit: screening the rows, choosing what is not set, and training by a method that keeps the directions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optnet import FloatArray

from .members import MOST_MEMBERS, Members, Method
from .perceptron import Perceptron
from .pilots import LADDER, Pilots
from .result import Progress
from .sample import Layers, Sample, Trainer, misfit
from .screening import wild_rows

_SHALLOW_LADDER = ((4,), (8,), (16,))
_RESUMABLE_SHIFT = 0.2
"""In standard deviations: by how much other scaling may raise the residuals of a network that training goes on from."""


class Fit(NamedTuple):
    """A trained function, and the choices behind it."""

    function: Perceptron
    method: Method
    power: float
    hidden: Layers
    members: int
    progress: Progress


@dataclass
class Fitter:
    """One fit in progress. What is None is chosen from the sample, and `work` adds up all that it tries."""

    sample: Sample
    method: Method | None
    power: float | None
    hidden: Layers | None
    members: int | None
    rng: np.random.Generator
    earlier: Progress | None = None
    """A fit with the same choices on most of these rows, to go on from."""
    wild: FloatArray | None = None
    """The targets of the rows that were left out as mistakes."""

    def __post_init__(self) -> None:
        # Once glibc has freed a block this large it keeps smaller ones for reuse. Until then it returns every
        # temporary array to the system, and a third of the training time goes to page faults.
        np.empty(30 << 20, np.uint8)
        self._pilots = Pilots(self.rng)
        self._members_work = 0.0

    @property
    def work(self) -> float:
        return self._pilots.work + self._members_work

    def fit(self) -> Fit:
        self._screen()
        power = self._pilots.power(self.sample) if self.power is None else self.power
        self.sample = replace(self.sample, power=power)
        reading = self._pilots.reading(self.sample, squeezed_before=bool(self.earlier and self.earlier.squeezed))
        if squeezed := bool(reading.squeeze.any()):
            self.sample = replace(self.sample, x=reading.of(self.sample.x))
        method, trainers = self._method_and_members()
        return Fit(
            self.sample.function(trainers).after(reading),
            method,
            float(power) if (self.sample.transform.power != 1).any() else 1.0,
            trainers[0].architecture.hidden,
            len(trainers),
            Progress(squeezed=squeezed, misfit=misfit(trainers[0]), states=tuple(each.state() for each in trainers)),
        )

    def quick_errors(self) -> FloatArray:
        """Each target's expected error after one short training, without a proof. Needs `power` and `hidden`."""
        assert self.power is not None and self.hidden
        self._screen()
        sample = replace(self.sample, power=self.power)
        return sample.errors(self._pilots.train(sample, self.hidden, self.method == "construction"))

    def _screen(self) -> None:
        wild = wild_rows(self.sample, self._pilots.rough_function)
        if wild.any():
            self.sample, self.wild = self.sample.take(np.flatnonzero(~wild)), self.sample.y[wild]

    def _method_and_members(self) -> tuple[Method, list[Trainer]]:
        method = (self.method or "proof") if self.sample.directions.any() else "backpropagation"
        if method == "proof":
            if proved := self._proved_members():
                return method, proved
            method = "construction"
        return method, self._members(method, self.hidden or self._pilots.hidden(self.sample, method == "construction"))

    def _proved_members(self) -> list[Trainer]:
        """No members where a proof would cost too much, or did."""
        insisted = self.method == "proof"
        if not insisted and not self._provable(self.hidden or LADDER[0]):
            return []
        # Layers that cannot be proved still take part: if the data need them, construction does better.
        ladder = _SHALLOW_LADDER if insisted and not self._provable(LADDER[-2]) else LADDER[:-1]
        hidden = self.hidden or self._pilots.climb(self.sample, ladder, constrained=False)[0]
        return self._members("proof", hidden) if insisted or self._provable(hidden) else []

    def _provable(self, hidden: Layers) -> bool:
        """Whether a proof usually ends within a second or two. Its cost grows exponentially with the inputs."""
        return len(self.sample.directions) <= (6 if len(hidden) == 1 else 3) and sum(hidden) <= 48

    def _members(self, method: Method, hidden: Layers) -> list[Trainer]:
        members = Members(self.sample, method, hidden, self.rng)
        if self.earlier:
            members.starts, members.worst_start = self.earlier.states, self.earlier.misfit + _RESUMABLE_SHIFT
        elif pilot := self._pilots.tried.get((hidden, method == "construction")):
            members.starts = [pilot.state()]
        trainers = members.train(self.members or (1 if self.hidden else MOST_MEMBERS), bool(self.members), self.work)
        self._members_work += members.work
        return trainers
