"""Branch and bound that proves a network monotone on a box, or finds points where it is not.

On each sub-box every quantity is enclosed by a form: a centre, a term linear in the inputs, and a bound on the
remainder. The remainder shrinks with the square of the box's width, where plain intervals shrink with the width.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

import optnet
from optnet import FloatArray, IntArray

from .activation import Band, bands
from .architecture import Architecture
from .objective import rising_tangents
from .propagation import Pass

_ROUNDING = 1e-10
"""Taken off every bound, relative to the largest slope that the weights allow. Rounding errs far less."""
_BATCH_CELLS = 200_000
_EXTRA_BOXES = 8000


class Form(NamedTuple):
    """Within `error` of `centre + sum(linear[i] * t[i])`, where t[i] in [-1, 1] is input i's place in the box.

    Units run along the last axis but one, and boxes along the last.
    """

    centre: FloatArray
    linear: FloatArray
    error: FloatArray

    def spread(self) -> FloatArray:
        return np.asarray(np.abs(self.linear).sum(axis=0))

    def mapped(self, matrix: FloatArray) -> "Form":
        return Form(matrix @ self.centre, matrix @ self.linear, np.abs(matrix) @ self.error)

    def through(self, band: Band) -> "Form":
        return Form(band.middle, band.slope * self.linear, band.error + np.abs(band.slope) * self.error)

    def times(self, factor: "Form") -> "Form":
        """The product of a stack of forms with one form."""
        own, other = self.spread() + self.error, factor.spread() + factor.error
        return Form(
            self.centre * factor.centre,
            self.linear * factor.centre + self.centre * factor.linear[:, None],
            np.abs(self.centre) * factor.error + np.abs(factor.centre) * self.error + own * other,
        )


class Verdict(NamedTuple):
    """What a search found: a proof, a counterexample, or neither within its boxes."""

    proved: bool
    refuted: bool
    weak_points: FloatArray
    """Points, as columns, at which a slope is below the margin."""
    boxes: int


def slope_forms(
    architecture: Architecture, weights: FloatArray, tangents: FloatArray, centres: FloatArray, radii: FloatArray
) -> Form:
    """Enclose the slopes along `tangents`, (tangents, outputs), on each box."""
    *inner, last = architecture.layers(weights)
    source = Form(centres, np.eye(len(centres))[:, :, None] * radii, np.zeros_like(centres))
    gains = []
    for depth, layer in enumerate(inner, 1):
        net = source.mapped(layer[:, :-1])
        activity_band, gain_band = bands(net.centre + layer[:, -1:], net.spread() + net.error)
        gains.append(net.through(gain_band))
        if depth < len(inner):
            source = net.through(activity_band)
    onward = [layer[:, : len(gain.centre)] for layer, gain in zip([*inner[1:], last], gains, strict=True)]
    # The first layer's kappa is constant, so it joins the weights after it, and cancellation between units is kept.
    matrices = onward[0] * (inner[0][:, :-1] @ tangents).mT
    slopes = Form(gains[0].centre, gains[0].linear[:, None], gains[0].error).mapped(matrices)
    for matrix, gain in zip(onward[1:], gains[1:], strict=True):
        slopes = slopes.times(gain).mapped(matrix)
    return slopes._replace(centre=slopes.centre + architecture.direct(weights) @ tangents)


def prove(
    architecture: Architecture,
    weights: FloatArray,
    directions: IntArray,
    domain: tuple[FloatArray, FloatArray],
    max_boxes: int,
    margin: float = 0.0,
) -> Verdict:
    """Split the domain until every slope has the right sign on every part, or a counterexample is met.

    After the first counterexample the search goes on for a while, since retraining gains from many.
    """
    tangents = rising_tangents(directions)
    slack = _ROUNDING * _steepest(architecture, weights)
    influence = np.abs(architecture.layers(weights)[0][:, :-1]).mean(axis=0)[:, None]
    batch = max(_BATCH_CELLS // _cells(architecture, directions), 16)
    low, high = domain
    waiting = deque([np.stack([(low + high) / 2, (high - low) / 2])[:, :, None]])
    weak_points = [np.empty((architecture.inputs, 0))]
    visited, refuted = 0, False
    while waiting and visited < max_boxes and not optnet.stopping():
        centres, radii = _next_boxes(waiting, batch)
        visited += centres.shape[1]
        slopes = slope_forms(architecture, weights, tangents, centres, radii)
        bounds = (slopes.centre - slopes.spread() - slopes.error).reshape(-1, centres.shape[1])
        undecided = np.flatnonzero(~(bounds.min(axis=0) >= slack))
        linear = slopes.linear.reshape(len(centres), *bounds.shape)[:, bounds.argmin(axis=0)[undecided], undecided]
        centres, radii = centres[:, undecided], radii[:, undecided]
        corners = centres - np.sign(linear) * radii
        lowest = Pass(architecture, weights, corners, tangents).slopes.min(axis=(0, 1))
        weak_points.append(corners[:, lowest < margin])
        if not refuted and (lowest < 0).any():
            refuted, max_boxes = True, min(max_boxes, 2 * visited + _EXTRA_BOXES)
        if undecided.size:
            waiting.append(_halves(centres, radii, influence))
    return Verdict(not waiting and not refuted, refuted, np.hstack(weak_points), visited)


def box_work(architecture: Architecture, directions: IntArray) -> float:
    """About how many microseconds a box takes."""
    return _cells(architecture, directions) / 200


def _cells(architecture: Architecture, directions: IntArray) -> int:
    """About how many numbers the forms of one box hold."""
    slopes = int(np.count_nonzero(directions)) * (sum(architecture.hidden[1:]) + architecture.outputs)
    return (architecture.inputs + 2) * (sum(architecture.hidden) + slopes)


def _next_boxes(waiting: deque[FloatArray], count: int) -> FloatArray:
    """The centres and radii of up to `count` boxes, the oldest and so the largest first."""
    boxes = waiting.popleft()
    while waiting and boxes.shape[2] < count:
        boxes = np.concatenate([boxes, waiting.popleft()], axis=2)
    if boxes.shape[2] > count:
        waiting.appendleft(boxes[:, :, count:])
    return boxes[:, :, :count]


def _halves(centres: FloatArray, radii: FloatArray, influence: FloatArray) -> FloatArray:
    """Cut each box across the input that moves the first layer most."""
    shift = radii / 2 * (np.arange(len(radii))[:, None] == (radii * influence).argmax(axis=0))
    return np.stack([np.hstack([centres - shift, centres + shift]), np.tile(radii - shift, 2)])


def _steepest(architecture: Architecture, weights: FloatArray) -> float:
    """A bound on every slope, and on every term summed to get one."""
    return float(np.prod([1 + np.abs(layer[:, :-1]).sum(axis=1).max() for layer in architecture.layers(weights)]))
