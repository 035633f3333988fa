"""The kernel that picks each point's nearest rows."""

import numpy as np

from optnet import FloatArray, IntArray
from optnet_nodes.compiled import lean


@lean
def keep_nearest(
    points: FloatArray, products: FloatArray, lengths: FloatArray, distances: FloatArray, found: IntArray
) -> None:
    """Fill `distances` and `found`, nearest first. `products` is -2 points @ rows.T; `lengths` are squared."""
    last = distances.shape[1] - 1
    for point in range(len(points)):
        for place in range(last + 1):
            distances[point, place], found[point, place] = np.inf, 0
        farthest = np.inf
        for row in range(len(lengths)):
            square = products[point, row] + lengths[row]
            if square < farthest:
                place = last
                while place and distances[point, place - 1] > square:
                    distances[point, place], found[point, place] = distances[point, place - 1], found[point, place - 1]
                    place -= 1
                distances[point, place], found[point, place] = square, row
                farthest = distances[point, last]
        own = 0.0
        for value in points[point]:
            own += value * value
        for place in range(last + 1):
            distances[point, place] = np.sqrt(max(distances[point, place] + own, 0.0))
