"""The forward-backward algorithm of Mahul and Aussem (2006), for many points at once.

Points run along the last axis of every array, and set the precision. Without tangents it is plain back-propagation.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from optnet import FloatArray

from ..compiled import lean
from .activation import Reals, activate_into, second_derivative
from .architecture import Architecture


class Pass:
    """The forward half: a network's `values` at some points, and its `slopes` along some tangents.

    `points` is (inputs, points). `tangents` is (tangents, inputs, points), or has one column for all points;
    with the unit vectors, `slopes` is the paper's Jacobian J.
    """

    def __init__(
        self, architecture: Architecture, weights: FloatArray, points: Reals, tangents: Reals | None = None
    ) -> None:
        self.architecture = architecture
        self._count = count = points.shape[1]
        precision = points.dtype
        self._weights = np.empty(architecture.size, precision)
        self._layers = architecture.layers(self._weights)
        self._gradient = np.empty(architecture.size, precision)
        self._gradient_layers = architecture.layers(self._gradient)
        self._sources = self._room(points, bias=1)
        self._nets = [np.empty((units, count), precision) for units in architecture.hidden]
        self._gains = [np.empty_like(net) for net in self._nets]
        self._source_slopes = [] if tangents is None else self._room(tangents, bias=0)
        self.move(weights)

    def _room(self, inputs: Reals, bias: int) -> list[Reals]:
        """Arrays for what each layer sees, with the inputs and the bias filled in."""
        shapes = [(*inputs.shape[:-2], width, self._count) for _, width in self.architecture.shapes]
        layers = [np.empty(shape, self._weights.dtype) for shape in shapes]
        for sources in layers:
            sources[..., -1, :] = bias
        for sources in layers[0], layers[-1]:
            sources[..., -1 - self.architecture.inputs : -1, :] = inputs
        return layers

    def move(self, weights: FloatArray) -> Self:
        """Go forward again with other weights, in the same memory."""
        self._weights[:] = weights
        for depth, net in enumerate(self._nets):
            np.dot(self._layers[depth], self._sources[depth], out=net)
            activate_into(net.ravel(), self._sources[depth + 1].ravel(), self._gains[depth].ravel())
        self.values: Reals = np.dot(self._layers[-1], self._sources[-1])
        if self._source_slopes:
            self._push()
        return self

    def _push(self) -> None:
        """Equation 4."""
        self._kappas: list[Reals] = []
        for depth, gain in enumerate(self._gains):
            self._kappas.append(self._layers[depth] @ self._source_slopes[depth])
            np.multiply(gain, self._kappas[-1], out=self._source_slopes[depth + 1][:, : len(gain)])
        self.slopes: Reals = self._layers[-1] @ self._source_slopes[-1]

    def gradient(self, by_value: Reals, by_slope: Reals | None = None) -> Reals:
        """Equation 3: the gradient of a loss, given the loss's derivatives by `values` and by `slopes`."""
        for depth, nu, j_plus in self._pull(by_value, by_slope):
            np.dot(nu, self._sources[depth].T, out=self._gradient_layers[depth])
            if j_plus is not None:
                self._gradient_layers[depth] += (j_plus @ self._source_slopes[depth].mT).sum(axis=0)
        return self._gradient.copy()

    def gradients(self, buckets: int, by_value: Reals, by_slope: Reals | None = None) -> Reals:
        """Like `gradient`, but point p counts only in column `p % buckets` of (weights, buckets)."""
        gradients = np.zeros((self.architecture.size, buckets), self._weights.dtype)
        for depth, nu, j_plus in self._pull(by_value, by_slope):
            block = gradients[self.architecture.starts[depth] :]
            _add_products(block, nu, self._sources[depth])
            if j_plus is not None:
                for along, source_slopes in zip(j_plus, self._source_slopes[depth], strict=True):
                    _add_products(block, along, source_slopes)
        return gradients

    def _pull(self, nu: Reals, j_plus: Reals | None) -> Iterator[tuple[int, Reals, Reals | None]]:
        """Equation 5, from the outputs back.

        Equation 3 needs only the sum of nu+ over the tangents. That sum obeys the recurrence of
        back-propagation's delta, so `nu` carries both.
        """
        for depth in range(len(self._gains), 0, -1):
            yield depth, nu, j_plus
            gain = self._gains[depth - 1]
            arcs = self._layers[depth][:, : len(gain)].T
            nu = np.dot(arcs, nu)
            nu *= gain
            if j_plus is not None:
                j_plus = arcs @ j_plus
                nu += second_derivative(self._nets[depth - 1], gain) * (self._kappas[depth - 1] * j_plus).sum(axis=0)
                j_plus *= gain
        yield 0, nu, j_plus


@lean
def _add_products(totals: Reals, units: Reals, sources: Reals) -> None:
    """Add the product of each unit and each source to that arc's row of `totals`, around which the points wrap."""
    for start in range(0, units.shape[1], totals.shape[1]):
        count = min(totals.shape[1], units.shape[1] - start)
        for unit in range(len(units)):
            for source in range(len(sources)):
                arc = unit * len(sources) + source
                for bucket in range(count):
                    point = np.uint64(start + bucket)  # a signed index may be negative, which rules out vectors
                    totals[arc, bucket] += units[unit, point] * sources[source, point]
