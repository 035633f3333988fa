"""The forward-backward algorithm of Mahul and Aussem (2006), for many points at once.

Points run along the last axis of every array. Without tangents it is plain back-propagation.
"""

from collections.abc import Iterator

import numpy as np

from optnet import FloatArray

from .activation import activate, second_derivative
from .architecture import Architecture


class Pass:
    """The forward half: a network's `values` at some points, and its `slopes` along some tangents.

    `points` is (inputs, points). `tangents` is (tangents, inputs, points), or has one column for all points;
    with the unit vectors, `slopes` is the paper's Jacobian J.
    """

    def __init__(
        self, architecture: Architecture, weights: FloatArray, points: FloatArray, tangents: FloatArray | None = None
    ) -> None:
        self.architecture = architecture
        self.layers = architecture.layers(weights)
        self.sources = [points]
        self.nets: list[FloatArray] = []
        self.gains: list[FloatArray] = []
        for layer in self.layers[:-1]:
            self.nets.append(layer[:, :-1] @ self.sources[-1] + layer[:, -1:])
            activity, gain = activate(self.nets[-1])
            self.sources.append(activity)
            self.gains.append(gain)
        self.sources[-1] = np.concatenate([self.sources[-1], points])
        self.values: FloatArray = self.layers[-1][:, :-1] @ self.sources[-1] + self.layers[-1][:, -1:]
        if tangents is not None:
            self._push(tangents)

    def _push(self, tangents: FloatArray) -> None:
        """Equation 4."""
        self.source_slopes = [np.broadcast_to(tangents, (len(tangents), *self.sources[0].shape))]
        self.kappas: list[FloatArray] = []
        for layer, gain in zip(self.layers[:-1], self.gains, strict=True):
            self.kappas.append(layer[:, :-1] @ tangents)
            tangents = gain * self.kappas[-1]
            self.source_slopes.append(tangents)
        self.source_slopes[-1] = np.concatenate([tangents, self.source_slopes[0]], axis=1)
        self.slopes: FloatArray = self.layers[-1][:, :-1] @ self.source_slopes[-1]

    def gradient(self, by_value: FloatArray, by_slope: FloatArray | None = None) -> FloatArray:
        """Equation 3: the gradient of a loss, given the loss's derivatives by `values` and by `slopes`."""
        gradient = np.empty(self.architecture.size, by_value.dtype)
        blocks = self.architecture.layers(gradient)
        for depth, nu, j_plus in self._pull(by_value, by_slope):
            blocks[depth][:, :-1] = nu @ self.sources[depth].T
            blocks[depth][:, -1] = nu.sum(axis=1)
            if j_plus is not None:
                blocks[depth][:, :-1] += (j_plus @ self.source_slopes[depth].mT).sum(axis=0)
        return gradient

    def gradients(self, by_value: FloatArray, by_slope: FloatArray | None = None) -> FloatArray:
        """Like `gradient`, but not summed over the points: (weights, points)."""
        gradients = np.empty((self.architecture.size, by_value.shape[1]))
        blocks = self.architecture.layers(gradients)
        for depth, nu, j_plus in self._pull(by_value, by_slope):
            np.multiply(nu[:, None], self.sources[depth], out=blocks[depth][:, :-1])
            blocks[depth][:, -1] = nu
            if j_plus is not None:
                blocks[depth][:, :-1] += np.einsum("tup,tsp->usp", j_plus, self.source_slopes[depth])
        return gradients

    def _pull(self, nu: FloatArray, j_plus: FloatArray | None) -> Iterator[tuple[int, FloatArray, FloatArray | None]]:
        """Equation 5, from the outputs back.

        Equation 3 needs only the sum of nu+ over the tangents. That sum obeys the recurrence of
        back-propagation's delta, so `nu` carries both.
        """
        for depth in range(len(self.gains), 0, -1):
            yield depth, nu, j_plus
            gain = self.gains[depth - 1]
            arcs = self.layers[depth][:, : len(gain)].T
            nu = gain * np.dot(arcs, nu)
            if j_plus is not None:
                j_plus = arcs @ j_plus
                nu += second_derivative(self.nets[depth - 1], gain) * (self.kappas[depth - 1] * j_plus).sum(axis=0)
                j_plus *= gain
        yield 0, nu, j_plus
