"""The paper's penalty method, and its continuation until the network is proved monotone."""

from dataclasses import replace

import numpy as np

import optnet

from .objective import Penalty, as_columns
from .proof import box_work, prove
from .sample import Sample, Trainer, expected_residuals

_PAPER_STAGES = ((0.01, 100), (1.0, 40), (100.0, 40), (10_000.0, 20))
"""Each stage's mu, and its most steps."""
_FIRST_STEPS, _SECOND_STEPS, _STEPS_PER_ROUND = 160, 60, 20
_LEAST_MARGIN, _MOST_MARGIN = 0.001, 0.01
"""In standard deviations of the output per standard deviation of the input."""
_TRAINING_POINTS = 2000
"""Of a longer table, only so many rows carry the penalty."""
_ADDED_POINTS = 300
_ROUNDS = 16
_PROOF_WORK = 2e6


def penalize(trainer: Trainer, sample: Sample, rng: np.random.Generator) -> None:
    """Train as the paper does: wrong slopes are penalized at the training points alone, under a rising mu."""
    points = as_columns(sample.thinned(_TRAINING_POINTS, rng).x)
    for mu, steps in _PAPER_STAGES:
        trainer.train(steps, Penalty(points, sample.directions, mu, margin=0.0))


def penalize_and_prove(trainer: Trainer, sample: Sample, rng: np.random.Generator) -> bool:
    """Train under the penalty, then retrain on counterexamples until there are none. False if that costs too much.

    The penalty asks for a small positive slope, since no box can be closed on which the slope touches zero. A wider
    margin makes the proof quicker, so it is as wide as the residuals can hide.
    """
    few = sample.thinned(_TRAINING_POINTS, rng)
    scattered = rng.uniform(*sample.domain, (_ADDED_POINTS, len(sample.directions)))
    penalty = Penalty(as_columns(np.vstack([few.x, scattered])), sample.directions, mu=0.01, margin=_LEAST_MARGIN)
    trainer.train(_FIRST_STEPS, penalty)
    penalty = replace(
        penalty, mu=1.0, margin=float(np.clip(expected_residuals(trainer).mean(), _LEAST_MARGIN, _MOST_MARGIN))
    )
    trainer.train(_SECOND_STEPS, penalty)
    work_each = box_work(trainer.architecture, sample.directions)
    boxes_left = int(_PROOF_WORK / work_each)
    for _ in range(_ROUNDS):
        verdict = prove(
            trainer.architecture, trainer.weights, sample.directions, sample.domain, boxes_left, penalty.margin
        )
        trainer.work += verdict.boxes * work_each
        boxes_left -= verdict.boxes
        if not verdict.refuted or optnet.stopping():
            return verdict.proved
        weak = rng.permutation(np.unique(verdict.weak_points, axis=1), axis=1)[:, :_ADDED_POINTS]
        margin = min(1.5 * penalty.margin, _MOST_MARGIN)
        penalty = replace(
            penalty, points=np.hstack([penalty.points, weak], dtype=np.float32), mu=3 * penalty.mu, margin=margin
        )
        trainer.train(_STEPS_PER_ROUND, penalty)
    return False
