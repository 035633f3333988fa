"""The paper's penalty method, and its continuation until the network is proved monotone."""

from dataclasses import replace

import numpy as np

import optnet

from .objective import Penalty
from .proof import box_work, prove
from .sample import Sample, Trainer

_STAGES = ((0.01, 100), (1.0, 20))
_PAPER_STAGES = ((0.01, 100), (1.0, 40), (100.0, 40), (10_000.0, 20))
"""Each stage's mu, and its most steps."""
_MARGIN = 0.001
_GROW = 1.5
_TRAINING_POINTS = 1000
_RANDOM_POINTS = 300
_ROUNDS = 16
_STEPS_PER_ROUND = 8


def penalize(trainer: Trainer, sample: Sample) -> None:
    """Train as the paper does: wrong slopes are penalized at the training points alone, under a rising mu."""
    for mu, steps in _PAPER_STAGES:
        trainer.train(steps, Penalty(sample.examples.points, sample.directions, mu, margin=0.0))


def penalize_and_prove(trainer: Trainer, sample: Sample, max_boxes: int, rng: np.random.Generator) -> bool:
    """Train under the penalty, then retrain on counterexamples until there are none. False if that costs too much.

    The penalty asks for a small positive slope: a proof cannot close boxes on which the slope touches zero.
    """
    scattered = rng.uniform(*sample.domain, (_RANDOM_POINTS, len(sample.directions)))
    points = np.vstack([sample.thinned(_TRAINING_POINTS, rng).x, scattered]).T.copy()
    for mu, steps in _STAGES:
        penalty = Penalty(points, sample.directions, mu, _MARGIN)
        trainer.train(steps, penalty)
    for _ in range(_ROUNDS):
        verdict = prove(trainer.architecture, trainer.weights, sample.directions, sample.domain, max_boxes)
        trainer.work += verdict.boxes * box_work(trainer.architecture, sample.directions)
        if not verdict.counterexamples.size or optnet.stopping():
            return verdict.proved
        max_boxes -= verdict.boxes
        points = np.hstack([penalty.points, verdict.counterexamples[:, :_RANDOM_POINTS]])
        penalty = replace(penalty, points=points, mu=3 * penalty.mu, margin=min(penalty.margin * _GROW, 0.01))
        trainer.train(_STEPS_PER_ROUND, penalty)
    return False
