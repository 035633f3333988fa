"""Bagging scikit-learn's trees on rows drawn without replacement, and what their out-of-bag rows tell."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

import optnet
from optnet import BoolArray, FloatArray

from .forest import ForestSettings
from .forest_model import ForestModel
from .training import TrainingSet

_FEWEST_UNITS = 20
_WORK_AFTER_INTERRUPT = 200_000
"""The best model so far should still be a forest, not one tree."""


class OutOfBag(NamedTuple):
    """Per target: an endless forest's mean squared error, the variance among trees, and MAE over root mean square."""

    squared: FloatArray
    variance: FloatArray
    shape: FloatArray

    def error(self, trees: int, training: TrainingSet) -> float:
        """The mean absolute error to expect of this many trees."""
        return float((self.shape * np.sqrt(self.squared + self.variance / trees)) @ training.target_weights)


class Grower:
    """Grows trees on one training set.

    They see each column's ranks, which float32 holds exactly, where it would merge a skewed column's small values.
    """

    def __init__(self, training: TrainingSet, settings: ForestSettings) -> None:
        self.training = training
        self.settings = settings
        self.distinct, self.ranks = optnet.memo(("ranks", training), lambda: _ranked(training))
        self.center, spread = training.y.mean(axis=0), training.y.std(axis=0)
        self.scale = np.where(spread > 0, spread, 1.0)
        self.y = (training.y - self.center) / self.scale
        self.units = np.unique(training.units, return_inverse=True)[1]
        whole_units = self.units.max() >= _FEWEST_UNITS or self.units.max() + 1 == len(self.units)
        self.units = self.units if whole_units else np.arange(len(self.units))
        self.out_of_bag_is_fair = whole_units and not training.ordered and settings.row_ratio <= 0.9
        self.work = 0.0
        self._votes = np.zeros((3, *self.y.shape))

    def grow(self, count: int, rng: np.random.Generator) -> list[list[Any]]:
        """This many trees per target, or fewer after an interrupt."""
        directions = self.training.directions
        per_split = max(1, round(self.settings.feature_ratio * self.ranks.shape[1]))
        learner = DecisionTreeRegressor(
            max_features=per_split,
            min_samples_leaf=self.settings.leaf_rows,
            monotonic_cst=directions if directions.any() else None,
            random_state=np.random.RandomState(rng.integers(1 << 32)),
        )
        trees: list[list[Any]] = []
        with config_context(skip_parameter_validation=True):
            for drawn in islice(self._draws(rng), count):
                x = self.ranks[drawn]
                trees.append([learner.fit(x, y, check_input=False).tree_ for y in self.y[drawn].T])
                self.work += self.y.shape[1] * (250 + len(x) * np.log2(len(x) + 1) * (0.08 + 0.04 * per_split))
                self._vote(trees[-1], ~drawn)
                optnet.progress("growing trees", len(trees), count)
                if optnet.stopping() and self.work > _WORK_AFTER_INTERRUPT:
                    break
        return trees

    def _draws(self, rng: np.random.Generator) -> Iterator[BoolArray]:
        """Uniform draws of units. Successive ones leave out different units, so all are out about equally often."""
        count = self.units.max() + 1
        left_out = count - max(1, round(self.settings.row_ratio * count))
        if self.out_of_bag_is_fair:
            left_out = min(max(left_out, 1), count - 1)
        while True:
            places = rng.permutation(count)[self.units]
            for start in range(0, count - left_out + 1, left_out or count + 1):
                yield (places < start) | (places >= start + left_out)

    def _vote(self, trees: list[Any], left_out: BoolArray) -> None:
        if self.out_of_bag_is_fair:
            rows = np.flatnonzero(left_out)
            x = self.ranks[rows]
            residuals = np.hstack([tree.predict(x) for tree in trees]) - self.y[rows]
            self._votes[:, rows] += np.stack([np.ones_like(residuals), residuals, np.square(residuals)])

    def out_of_bag(self) -> OutOfBag | None:
        """The estimate from the trees so far. The variance among a row's few votes is taken out of its error."""
        count, total, squares = self._votes[:, self._votes[0, :, 0] > 1]
        if not len(count):
            return None
        mean = total / count
        variances = np.maximum(squares - total * mean, 0) / (count - 1)
        observed = np.maximum(np.square(mean).mean(axis=0), 1e-300)
        squared = np.maximum(observed - (variances / count).mean(axis=0), observed / 10)
        shape = np.abs(mean).mean(axis=0) / np.sqrt(observed)
        return OutOfBag(squared * self.scale**2, variances.mean(axis=0) * self.scale**2, shape)

    def importances(self, trees: list[list[Any]]) -> FloatArray:
        """Per feature, how much the splits on it lower the squared error."""
        gains = [tree.compute_feature_importances(normalize=False) for per_target in trees for tree in per_target]
        return np.bincount(self.training.encoding.owners, np.sum(gains, axis=0))  # type: ignore[return-value]

    def model(self, trees: list[list[Any]]) -> ForestModel:
        """The trees as arrays, with thresholds on the encoded columns and values in the targets' units."""
        flat = [tree for per_target in trees for tree in per_target]
        sizes = np.array([tree.node_count for tree in flat])
        roots = sizes.cumsum() - sizes
        right = np.concatenate([tree.children_right for tree in flat])
        leaves = right < 0
        columns = np.concatenate([tree.feature for tree in flat]).clip(min=0)
        ranks = np.concatenate([tree.threshold for tree in flat]).clip(min=0)
        lengths = np.array([len(values) for values in self.distinct])
        table, place = np.concatenate(self.distinct), (lengths.cumsum() - lengths)[columns] + ranks
        low, high = table[np.floor(place).astype(np.int64)], table[np.ceil(place).astype(np.int64)]
        target = np.repeat(np.arange(len(flat)) % len(self.scale), sizes)
        values = np.concatenate([tree.value.ravel() for tree in flat])
        return ForestModel(
            encoding=self.training.encoding,
            targets=self.training.targets,
            roots=roots.reshape(len(trees), -1),
            columns=columns.astype(np.int32),
            thresholds=np.where(
                leaves, -np.inf, np.minimum((low + high) / 2, np.maximum(low, np.nextafter(high, low)))
            ),
            right=np.where(leaves, np.arange(len(right)), right + np.repeat(roots, sizes)).astype(np.int32),
            values=values * self.scale[target] + self.center[target],
        )


def _ranked(training: TrainingSet) -> tuple[list[FloatArray], optnet.Array]:
    """Each encoded column's distinct values, and each row's rank among them."""
    x = training.encoding.encode(training.table, training.rows)
    distinct, ranks = [], np.empty(x.shape, np.float32)
    for column in range(x.shape[1]):
        values, ranks[:, column] = np.unique(x[:, column], return_inverse=True)
        distinct.append(values)
    return distinct, ranks
