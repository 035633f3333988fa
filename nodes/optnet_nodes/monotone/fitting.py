"""Choosing the transform, the layers and the method from the training rows, and training the chosen networks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

import optnet
from optnet import FloatArray

from .enforcement import penalize, penalize_and_prove
from .marquardt import step_work
from .perceptron import Perceptron
from .reading import Reading
from .result import Progress
from .sample import Sample, Trainer, averaging_gain, expected_residuals
from .screening import wild_rows
from .transform import transformable

Method: TypeAlias = Literal["proof", "construction", "penalty", "backpropagation"]
Layers: TypeAlias = tuple[int, ...]

_SOARING = 0.8
_BENEFIT_OF_DOUBT = 1.05
"""On a soaring target, a wrong choice of the logarithm costs far more than one of the inverse root."""
_LADDER = ((4,), (8,), (12, 6), (20, 14))
_SHALLOW_LADDER = ((4,), (8,), (16,))
_CONSTRAINED_LADDER = ((4,), (8,), (8, 6), (12, 12), (20, 20))
"""With its signs fixed, one hidden layer cannot form every monotone function, however wide it is."""
_LARGE = (48, 24)
_PILOT_ROWS = 3000
_PILOT_STEPS = 40
_FULL_STEPS = 160
_LEAST_GAIN, _LEAST_COSTLY_GAIN = 0.03, 0.15
"""By how much a larger network must lower the error: more if it is too costly to average many."""
_SHALLOW_STRESS = 1.5
"""One hidden layer cannot follow a soaring target everywhere, and its absolute error is decided at the top."""
_MOST_MEMBERS = 5
_MEMBERS_WORK = 1.5e6
_PROVED_MEMBERS_WORK = 2e6
_LONE_TRIES, _LONE_WORK = 3, 3e5
"""Under the penalty a network's error depends much on its start, so a lone one is the best of a few."""
_LEAST_AVERAGING_GAIN = 0.004
_STUCK = 1.15
"""A network with so many times the best one's error is in a poor minimum, and would spoil the average."""
_POWER_ROWS = 1000
_LONG_TABLE = 20_000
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
    work: float = 0.0
    wild: FloatArray | None = None
    """The targets of the rows that were left out as mistakes."""
    _squeezed: bool = False
    _pilots: dict[tuple[Layers, bool], Trainer] = field(default_factory=dict)
    """By their layers and whether their signs are fixed. The first member goes on from one."""

    def __post_init__(self) -> None:
        # Once glibc has freed a block this large it keeps smaller ones for reuse. Until then it returns every
        # temporary array to the system, and a third of the training time goes to page faults.
        np.empty(30 << 20, np.uint8)

    def fit(self) -> Fit:
        self._screen()
        self.sample = replace(self.sample, power=self._best_power() if self.power is None else self.power)
        reading = self._best_reading()
        self._squeezed = bool(reading.squeeze.any())
        if self._squeezed:
            self.sample = replace(self.sample, x=reading.of(self.sample.x))
        if not self.sample.directions.any():
            fit = self._fit_by("backpropagation")
        elif self.method is None or self.method == "proof":
            fit = self._proved_fit() or self._fit_by("construction")
        else:
            fit = self._fit_by(self.method)
        return fit._replace(function=fit.function.after(reading))

    def quick_errors(self) -> FloatArray:
        """Each target's expected error after one short training, without a proof. Needs `power` and `hidden`."""
        assert self.power is not None and self.hidden
        self._screen()
        sample = replace(self.sample, power=self.power)
        return sample.errors(self._pilot(sample, self.hidden, self.method == "construction"))

    def _screen(self) -> None:
        def learn(sample: Sample) -> Perceptron:
            few = sample.thinned(_PILOT_ROWS, self.rng)
            return few.function([self._pilot(few, _LADDER[0], constrained=False)])

        wild = wild_rows(self.sample, learn)
        if wild.any():
            self.sample, self.wild = self.sample.take(np.flatnonzero(~wild)), self.sample.y[wild]

    def _fit_by(self, method: Method) -> Fit:
        constrained = method == "construction"
        hidden = self.hidden or self._best_hidden(constrained)
        return self._finished(method, hidden, self._members(method, hidden))

    def _proved_fit(self) -> Fit | None:
        """None where a proof would cost too much, or did."""
        insisted = self.method == "proof"
        if not insisted and not self._provable(self.hidden or _LADDER[0]):
            return None
        # Layers that cannot be proved still take part: if the data need them, construction does better.
        ladder = _SHALLOW_LADDER if insisted and not self._provable(_LADDER[-2]) else _LADDER[:-1]
        hidden = self.hidden or self._climb(ladder, constrained=False)[0]
        trainers = self._members("proof", hidden) if insisted or self._provable(hidden) else []
        return self._finished("proof", hidden, trainers) if trainers else None

    def _provable(self, hidden: Layers) -> bool:
        """Whether a proof usually ends within a second or two. Its cost grows exponentially with the inputs."""
        return len(self.sample.directions) <= (6 if len(hidden) == 1 else 3) and sum(hidden) <= 48

    def _finished(self, method: Method, hidden: Layers, trainers: list[Trainer]) -> Fit:
        power = float(self.sample.power) if (self.sample.transform.power != 1).any() else 1.0
        states = tuple(trainer.state() for trainer in trainers)
        progress = Progress(squeezed=self._squeezed, misfit=_misfit(trainers[0]), states=states)
        return Fit(self.sample.function(trainers), method, power, hidden, len(trainers), progress)

    def _best_power(self) -> float:
        """None, the logarithm or, for a target that gains much from the logarithm, perhaps the inverse root."""
        if not transformable(self.sample.y).any():
            return 1.0
        few = self.sample.thinned(max(_POWER_ROWS, 50 * self.sample.x.shape[1]), self.rng)
        plain, logarithm = self._transform_errors(few, 1.0, (1.0, 0.0), _LADDER[0], _PILOT_STEPS // 2)
        if logarithm >= _SOARING * plain or optnet.stopping():
            return 0.0 if logarithm * (1 + _LEAST_GAIN) < plain else 1.0
        # These two differ only at the top, which the smallest network is too coarse to follow.
        hidden = _LADDER[1] if few.suits_marquardt(_LADDER[1]) else _LADDER[0]
        logarithm, root = self._transform_errors(few, -0.25, (0.0, -0.5), hidden, _PILOT_STEPS)
        return -0.5 if root < _BENEFIT_OF_DOUBT * logarithm else 0.0

    def _transform_errors(
        self, sample: Sample, first: float, powers: tuple[float, ...], hidden: Layers, steps: int
    ) -> list[float]:
        """Half the absolute error and half the likelihood, which alone would favour targets near zero too much.

        All go on from one network, trained under the power `first`, so that none wins by a lucky start.
        """
        if sample.suits_marquardt(hidden):
            start = self._pilot(replace(sample, power=first), hidden, False, steps)
        else:  # Adam would validate on rows that the first network has seen
            start, steps = None, _PILOT_STEPS
        samples = [replace(sample, power=power) for power in powers]
        pilots = [(each, self._pilot(each, hidden, False, steps, start)) for each in samples]
        return [_typical(np.append(each.errors(pilot), each.errors(pilot, relative=True))) for each, pilot in pilots]

    def _best_reading(self) -> Reading:
        """Squeeze the inputs with heavy tails, if that fits better."""
        few = self.sample.thinned(_PILOT_ROWS, self.rng)
        taming = Reading.taming(few.x)
        if self.earlier and self.earlier.squeezed:
            return taming
        if taming.squeeze.any() and not optnet.stopping():
            samples = few, replace(few, x=taming.of(few.x))
            plain, tamed = (_misfit(self._pilot(sample, _LADDER[0], constrained=False)) for sample in samples)
            if tamed < plain:
                return taming
        return Reading.plain(few.x.shape[1])

    def _best_hidden(self, constrained: bool) -> Layers:
        """The best rung of the ladder, unless the table is large and a large network does as well."""
        best, settled = self._climb(_CONSTRAINED_LADDER if constrained else _LADDER, constrained)
        if optnet.stopping() or (settled and len(self.sample.x) <= _LONG_TABLE):
            return best
        if not self.sample.suits_marquardt(best):
            return _LARGE
        small, large = (_misfit(self._pilot(self.sample, hidden, constrained)) for hidden in (best, _LARGE))
        return best if small < large else _LARGE

    def _climb(self, ladder: tuple[Layers, ...], constrained: bool) -> tuple[Layers, bool]:
        """The last size that pays, and whether the next was tried rather than too costly."""
        few = self.sample.thinned(_PILOT_ROWS, self.rng)
        # With more weights than residuals, generalized cross-validation is too hopeful to choose by.
        ladder = ladder[:1] + tuple(hidden for hidden in ladder[1:] if few.architecture(hidden).size <= few.y.size)
        # Fixed signs leave many units idle, so the smallest network is then only for wide tables.
        if (
            constrained
            and len(ladder) > 1
            and 3 * few.architecture(ladder[1]).size <= few.y.size
            and self._quick(ladder[1])
        ):
            ladder = ladder[1:]
        affordable = [hidden for hidden in ladder if self.sample.suits_marquardt(hidden)]
        best, lowest = ladder[0], np.inf
        for hidden in affordable if len(affordable) > 1 else ():
            pilot = self._pilots[hidden, constrained] = self._pilot(few, hidden, constrained)
            costly = pilot.work * _FULL_STEPS / _PILOT_STEPS > _MEMBERS_WORK / 3
            error = _misfit(pilot)
            by_chance = 1 / np.sqrt(few.y.size)
            needed = max(_LEAST_COSTLY_GAIN if costly else _LEAST_GAIN, by_chance)
            if error * (1 + needed) >= lowest or optnet.stopping():
                return best, True
            best, lowest = hidden, error
        return best, len(affordable) == len(ladder)

    def _quick(self, hidden: Layers) -> bool:
        """Whether all the members that are wanted could have these layers."""
        work = step_work(self.sample.architecture(hidden), len(self.sample.x))
        return _MOST_MEMBERS * _FULL_STEPS * work <= _MEMBERS_WORK

    def _pilot(
        self, sample: Sample, hidden: Layers, constrained: bool, steps: int = _PILOT_STEPS, start: Trainer | None = None
    ) -> Trainer:
        optnet.progress("choosing the network")
        trainer = sample.trainer(hidden, constrained, self.rng)
        if start:
            trainer.resume(start.state())
        trainer.train(steps)
        self.work += trainer.work
        return trainer

    def _members(self, method: Method, hidden: Layers) -> list[Trainer]:
        """The networks to average, by default as many as help and are cheap."""
        wanted = self.members or (1 if self.hidden else _MOST_MEMBERS)
        tries = wanted
        # Averaging gains more than choosing does, so it may cost at least as much.
        allowed = max(_PROVED_MEMBERS_WORK if method == "proof" else _MEMBERS_WORK, self.work)
        if wanted == 1 and method == "proof" and not self.earlier:
            tries, allowed = _LONE_TRIES, _LONE_WORK
        trainers, start = [], self.work
        for trainer in self._trainers(method, hidden, tries):
            trainers.append(trainer)
            if len(trainers) >= (self.members or 1) and self.work - start > allowed:
                break
            if (
                not self.members
                and 1 < len(trainers) < wanted
                and averaging_gain(trainers, wanted) < _LEAST_AVERAGING_GAIN
            ):
                break
        best = sorted(trainers, key=_misfit)[:wanted]
        return best if self.members or len(best) < 2 else _unstuck(best)

    def _trainers(self, method: Method, hidden: Layers, count: int) -> Iterator[Trainer]:
        """Trained networks, until the second failed proof or an interrupt."""
        sample = replace(self.sample, stress=_SHALLOW_STRESS) if len(hidden) == 1 else self.sample
        done = failures = 0
        while done < count and failures < 2:
            optnet.progress("training networks", done, count)
            trainer = self._started(sample, hidden, method == "construction", done + failures)
            succeeded = _train(trainer, sample, method, self.rng)
            self.work += trainer.work
            if succeeded and not (done and optnet.stopping()):
                yield trainer
            if optnet.stopping():
                return
            done, failures = done + succeeded, failures + (not succeeded)

    def _started(self, sample: Sample, hidden: Layers, constrained: bool, number: int) -> Trainer:
        """A member that goes on from the earlier fit's or from a pilot, if there is one, or else a new one."""
        trainer = sample.trainer(hidden, constrained, self.rng)
        if pilot := self._pilots.pop((hidden, constrained), None):
            trainer.resume(pilot.state())
        elif self.earlier and number < len(self.earlier.states):
            trainer.resume(self.earlier.states[number])
            if _misfit(trainer) > self.earlier.misfit + _RESUMABLE_SHIFT:
                return sample.trainer(hidden, constrained, self.rng)
        return trainer


def _train(trainer: Trainer, sample: Sample, method: Method, rng: np.random.Generator) -> bool:
    """False if no proof was found."""
    if method == "proof":
        return penalize_and_prove(trainer, sample, rng)
    if method == "penalty":
        penalize(trainer, sample, rng)
    else:
        trainer.train(_FULL_STEPS)
    return True


def _unstuck(ranked: list[Trainer]) -> list[Trainer]:
    """Without the networks that fit far worse than the first. Few rows per weight make that harder to tell."""
    highest = _STUCK * _misfit(ranked[0]) * np.sqrt(ranked[0].validation()[1])
    return [trainer for trainer in ranked if _misfit(trainer) <= highest]


def _misfit(trainer: Trainer) -> float:
    """The error in the units of training, which compares networks under one transform and is less noisy."""
    return _typical(expected_residuals(trainer))


def _typical(errors: FloatArray) -> float:
    """The geometric mean, in which every target counts alike whatever its unit."""
    return float(np.exp(np.log(errors + np.finfo(np.float64).tiny).mean()))
