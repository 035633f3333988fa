"""Choosing the transform, the reading and the layers by short trainings."""

from dataclasses import dataclass, field, replace

import numpy as np

import optnet

from .members import FULL_STEPS, MEMBERS_WORK, is_quick
from .perceptron import Perceptron
from .reading import Reading
from .sample import Layers, Sample, Trainer, misfit, typical
from .transform import transformable

_SOARING = 0.8
_BENEFIT_OF_DOUBT = 1.05
"""On a soaring target, a wrong choice of the logarithm costs far more than one of the inverse root."""
LADDER = ((4,), (8,), (12, 6), (20, 14))
_CONSTRAINED_LADDER = ((4,), (8,), (8, 6), (12, 12), (20, 20))
"""With its signs fixed, one hidden layer cannot form every monotone function, however wide it is."""
_LARGE = (48, 24)
_PILOT_ROWS = 3000
_PILOT_STEPS = 40
_LEAST_GAIN, _LEAST_COSTLY_GAIN = 0.03, 0.15
"""By how much a larger network must lower the error: more if it is too costly to average many."""
_POWER_ROWS = 1000
_LONG_TABLE = 20_000


@dataclass
class Pilots:
    """Short trainings, whose `work` adds up."""

    rng: np.random.Generator
    work: float = 0.0
    tried: dict[tuple[Layers, bool], Trainer] = field(default_factory=dict)
    """The rungs of a ladder, by their layers and whether their signs are fixed."""

    def rough_function(self, sample: Sample) -> Perceptron:
        few = sample.thinned(_PILOT_ROWS, self.rng)
        return few.function([self.train(few, LADDER[0], constrained=False)])

    def power(self, sample: Sample) -> float:
        """None, the logarithm or, for a target that gains much from the logarithm, perhaps the inverse root."""
        if not transformable(sample.y).any():
            return 1.0
        few = sample.thinned(max(_POWER_ROWS, 50 * sample.x.shape[1]), self.rng)
        plain, logarithm = self._transform_errors(few, 1.0, (1.0, 0.0), LADDER[0], _PILOT_STEPS // 2)
        if logarithm >= _SOARING * plain or optnet.stopping():
            return 0.0 if logarithm * (1 + _LEAST_GAIN) < plain else 1.0
        # These two differ only at the top, which the smallest network is too coarse to follow.
        hidden = LADDER[1] if few.suits_marquardt(LADDER[1]) else LADDER[0]
        logarithm, root = self._transform_errors(few, -0.25, (0.0, -0.5), hidden, _PILOT_STEPS)
        return -0.5 if root < _BENEFIT_OF_DOUBT * logarithm else 0.0

    def _transform_errors(
        self, sample: Sample, first: float, powers: tuple[float, ...], hidden: Layers, steps: int
    ) -> list[float]:
        """Half the absolute error and half the likelihood, which alone would favour targets near zero too much.

        All go on from one network, trained under the power `first`, so that none wins by a lucky start.
        """
        if sample.suits_marquardt(hidden):
            start = self.train(replace(sample, power=first), hidden, False, steps)
        else:  # Adam would validate on rows that the first network has seen
            start, steps = None, _PILOT_STEPS
        samples = [replace(sample, power=power) for power in powers]
        pilots = [(each, self.train(each, hidden, False, steps, start)) for each in samples]
        return [typical(np.append(each.errors(pilot), each.errors(pilot, relative=True))) for each, pilot in pilots]

    def reading(self, sample: Sample, squeezed_before: bool) -> Reading:
        """Squeeze the inputs with heavy tails, if that fits better."""
        few = sample.thinned(_PILOT_ROWS, self.rng)
        taming = Reading.taming(few.x)
        if squeezed_before:
            return taming
        if taming.squeeze.any() and not optnet.stopping():
            samples = few, replace(few, x=taming.of(few.x))
            plain, tamed = (misfit(self.train(each, LADDER[0], constrained=False)) for each in samples)
            if tamed < plain:
                return taming
        return Reading.plain(few.x.shape[1])

    def hidden(self, sample: Sample, constrained: bool) -> Layers:
        """The best rung of the ladder, unless the table is large and a large network does as well."""
        best, settled = self.climb(sample, _CONSTRAINED_LADDER if constrained else LADDER, constrained)
        if optnet.stopping() or (settled and len(sample.x) <= _LONG_TABLE):
            return best
        if not sample.suits_marquardt(best):
            return _LARGE
        small, large = (misfit(self.train(sample, hidden, constrained)) for hidden in (best, _LARGE))
        return best if small < large else _LARGE

    def climb(self, sample: Sample, ladder: tuple[Layers, ...], constrained: bool) -> tuple[Layers, bool]:
        """The last size that pays, and whether the next was tried rather than too costly."""
        few = sample.thinned(_PILOT_ROWS, self.rng)
        # With more weights than residuals, generalized cross-validation is too hopeful to choose by.
        ladder = ladder[:1] + tuple(hidden for hidden in ladder[1:] if few.architecture(hidden).size <= few.y.size)
        # Fixed signs leave many units idle, so the smallest network is then only for wide tables.
        if (
            constrained
            and len(ladder) > 1
            and 3 * few.architecture(ladder[1]).size <= few.y.size
            and is_quick(sample, ladder[1])
        ):
            ladder = ladder[1:]
        affordable = [hidden for hidden in ladder if sample.suits_marquardt(hidden)]
        best, lowest = ladder[0], np.inf
        for hidden in affordable if len(affordable) > 1 else ():
            pilot = self.tried[hidden, constrained] = self.train(few, hidden, constrained)
            costly = pilot.work * FULL_STEPS / _PILOT_STEPS > MEMBERS_WORK / 3
            error = misfit(pilot)
            by_chance = 1 / np.sqrt(few.y.size)
            needed = max(_LEAST_COSTLY_GAIN if costly else _LEAST_GAIN, by_chance)
            if error * (1 + needed) >= lowest or optnet.stopping():
                return best, True
            best, lowest = hidden, error
        return best, len(affordable) == len(ladder)

    def train(
        self, sample: Sample, hidden: Layers, constrained: bool, steps: int = _PILOT_STEPS, start: Trainer | None = None
    ) -> Trainer:
        optnet.progress("choosing the network")
        trainer = sample.trainer(hidden, constrained, self.rng)
        if start:
            trainer.resume(start.state())
        trainer.train(steps)
        self.work += trainer.work
        return trainer
