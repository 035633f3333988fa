"""How a network reads its inputs. Every reading rises with the input, so it keeps a network monotone."""

from typing import NamedTuple, Self

import numpy as np

from optnet import FloatArray

_HEAVY_TAILS = 1.5
"""The standard deviation, in interquartile ranges, from which a column is squeezed. A normal one has 0.74."""


class Reading(NamedTuple):
    """Per input, `z = (value - centre) / scale`, and then `squeeze * asinh(z)` where `squeeze` is not 0."""

    centre: FloatArray
    scale: FloatArray
    squeeze: FloatArray

    @classmethod
    def plain(cls, inputs: int) -> Self:
        return cls(np.zeros(inputs), np.ones(inputs), np.zeros(inputs))

    @classmethod
    def taming(cls, x: FloatArray) -> Self:
        """Squeeze the columns whose few far values leave the rest crowded together, such as incomes or counts."""
        reading = cls.plain(x.shape[1])
        low, median, high = np.percentile(x, [25, 50, 75], axis=0)
        for column in np.flatnonzero((high - low > 1e-9) & (x.std(axis=0) > _HEAVY_TAILS * (high - low))):
            # The knee lies at the low end of a one-sided column, which makes the squeeze much like a logarithm.
            lowest = x[:, column].min()
            one_sided = median[column] - lowest < high[column] - low[column]
            reading.centre[column] = lowest if one_sided else median[column]
            reading.scale[column] = (high[column] - low[column]) / (8 if one_sided else 1)
            reading.squeeze[column] = (
                1 / np.arcsinh((x[:, column] - reading.centre[column]) / reading.scale[column]).std()
            )
        return reading

    def of(self, x: FloatArray) -> FloatArray:
        """The rows as the network sees them."""
        read = (x - self.centre) / self.scale
        squeezed = self.squeeze != 0
        read[:, squeezed] = self.squeeze[squeezed] * np.arcsinh(read[:, squeezed])
        return read
