"""How a network's weights lie in one vector."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from optnet import FloatArray, IntArray


@dataclass(frozen=True)
class Architecture:
    """Hidden layers, then linear outputs that see the last hidden layer and, by direct arcs, the inputs.

    A layer is a matrix with a row per unit. Its columns are the layer before, then for the outputs the inputs,
    then the bias.
    """

    inputs: int
    hidden: tuple[int, ...]
    outputs: int

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        inner = [(units, before + 1) for before, units in pairwise((self.inputs, *self.hidden))]
        return [*inner, (self.outputs, self.hidden[-1] + self.inputs + 1)]

    @cached_property
    def starts(self) -> list[int]:
        """Where each layer begins, and the last one ends."""
        return [0, *accumulate(units * sources for units, sources in self.shapes)]

    @cached_property
    def size(self) -> int:
        return self.starts[-1]

    def layers(self, weights: FloatArray) -> list[FloatArray]:
        """Views of the vector as one matrix per layer."""
        spans = zip(pairwise(self.starts), self.shapes, strict=True)
        return [weights[start:end].reshape(shape) for (start, end), shape in spans]

    def direct(self, weights: FloatArray) -> FloatArray:
        """A view of the arcs from the inputs to the outputs."""
        return self.layers(weights)[-1][:, self.hidden[-1] : -1]

    def random_weights(self, rng: np.random.Generator, signs: FloatArray) -> FloatArray:
        """Weights of these signs that start the units in their responsive range, and the outputs near zero."""
        weights = rng.standard_normal(self.size)
        *inner, last = self.layers(weights)
        for layer in inner:
            layer[:, :-1] *= 0.7 / np.sqrt(max(layer.shape[1] - 1, 1))
            layer[:, -1] *= 0.7
        last *= 0.3 / np.sqrt(self.hidden[-1])
        last[:, self.hidden[-1] :] = 0
        return np.where(signs * weights < 0, -weights, weights)

    def signs(self, directions: IntArray) -> FloatArray:
        """The sign that each weight needs for the network to be monotone by construction; 0 where any will do."""
        signs = np.zeros(self.size)
        first, *later = self.layers(signs)
        first[:, :-1] = directions
        for layer in later:
            layer[:, :-1] = 1
        self.direct(signs)[:] = directions
        return signs

    def averaged(self, members: list[FloatArray]) -> tuple["Architecture", FloatArray]:
        """One wider network that gives the mean of several."""
        wide = Architecture(self.inputs, tuple(units * len(members) for units in self.hidden), self.outputs)
        weights = np.zeros(wide.size)
        *inner, last = wide.layers(weights)
        for number, member in enumerate(members):
            *own_inner, own_last = self.layers(member)
            sources = slice(0, self.inputs)
            for layer, own in zip(inner, own_inner, strict=True):
                units = slice(number * len(own), (number + 1) * len(own))
                layer[units, sources], layer[units, -1] = own[:, :-1], own[:, -1]
                sources = units
            last[:, sources] = own_last[:, : self.hidden[-1]] / len(members)
            last[:, wide.hidden[-1] :] += own_last[:, self.hidden[-1] :] / len(members)
        return wide, weights
