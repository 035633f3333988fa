"""Training the networks that a model averages, as many as help and are cheap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

import optnet
from optnet import FloatArray

from .enforcement import penalize, penalize_and_prove
from .marquardt import step_work
from .sample import Layers, Sample, Trainer, averaging_gain, misfit

Method: TypeAlias = Literal["proof", "construction", "penalty", "backpropagation"]

FULL_STEPS = 160
_SHALLOW_STRESS = 1.5
"""One hidden layer cannot follow a soaring target everywhere, and its absolute error is decided at the top."""
MOST_MEMBERS = 5
MEMBERS_WORK = 1.5e6
_PROVED_MEMBERS_WORK = 2e6
_LONE_TRIES, _LONE_WORK = 3, 3e5
"""Under the penalty a network's error depends much on its start, so a lone one is the best of a few."""
_LEAST_AVERAGING_GAIN = 0.004
_STUCK = 1.15
"""A network with so many times the best one's error is in a poor minimum, and would spoil the average."""


@dataclass
class Members:
    """Networks of one kind, whose `work` adds up. The first go on from `starts` that leave at most `worst_start`."""

    sample: Sample
    method: Method
    hidden: Layers
    rng: np.random.Generator
    starts: Sequence[FloatArray] = ()
    worst_start: float = np.inf
    work: float = 0.0

    def train(self, wanted: int, exactly: bool, work_so_far: float) -> list[Trainer]:
        """The best first. Unless `exactly` so many are wanted, there may be fewer."""
        # Averaging gains more than choosing does, so it may cost at least as much.
        tries, allowed = wanted, max(_PROVED_MEMBERS_WORK if self.method == "proof" else MEMBERS_WORK, work_so_far)
        if wanted == 1 and self.method == "proof" and not self.starts:
            tries, allowed = _LONE_TRIES, _LONE_WORK
        trainers = []
        for trainer in self._trained(tries):
            trainers.append(trainer)
            optional = not exactly or len(trainers) >= wanted
            if optional and (self.work > allowed or _agree(trainers, wanted)):
                break
        best = sorted(trainers, key=misfit)[:wanted]
        return best if exactly or len(best) < 2 else _unstuck(best)

    def _trained(self, count: int) -> Iterator[Trainer]:
        """Until the second failed proof or an interrupt."""
        sample = replace(self.sample, stress=_SHALLOW_STRESS) if len(self.hidden) == 1 else self.sample
        done = failures = 0
        while done < count and failures < 2:
            optnet.progress("training networks", done, count)
            trainer = self._started(sample, done + failures)
            succeeded = _train(trainer, sample, self.method, self.rng)
            self.work += trainer.work
            if succeeded and not (done and optnet.stopping()):
                yield trainer
            if optnet.stopping():
                return
            done, failures = done + succeeded, failures + (not succeeded)

    def _started(self, sample: Sample, number: int) -> Trainer:
        if number < len(self.starts):
            trainer = sample.trainer(self.hidden, self.method == "construction", self.rng)
            trainer.resume(self.starts[number])
            if misfit(trainer) <= self.worst_start:
                return trainer
        return sample.trainer(self.hidden, self.method == "construction", self.rng)


def is_quick(sample: Sample, hidden: Layers) -> bool:
    """Whether all the members that are wanted could have these layers."""
    return MOST_MEMBERS * FULL_STEPS * step_work(sample.architecture(hidden), len(sample.x)) <= MEMBERS_WORK


def _agree(trainers: list[Trainer], wanted: int) -> bool:
    return 1 < len(trainers) < wanted and averaging_gain(trainers, wanted) < _LEAST_AVERAGING_GAIN


def _train(trainer: Trainer, sample: Sample, method: Method, rng: np.random.Generator) -> bool:
    """False if no proof was found."""
    if method == "proof":
        return penalize_and_prove(trainer, sample, rng)
    if method == "penalty":
        penalize(trainer, sample, rng)
    else:
        trainer.train(FULL_STEPS)
    return True


def _unstuck(ranked: list[Trainer]) -> list[Trainer]:
    """Without the networks that fit far worse than the first. Few rows per weight make that harder to tell."""
    highest = _STUCK * misfit(ranked[0]) * np.sqrt(ranked[0].validation()[1])
    return [trainer for trainer in ranked if misfit(trainer) <= highest]
