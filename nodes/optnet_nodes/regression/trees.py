"""Bagging trees on rows drawn without replacement, and what their out-of-bag rows tell."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

import optnet
from optnet import BoolArray, FloatArray, InputError, IntArray

from .forest import ForestSettings
from .forest_kernels import Nodes
from .forest_model import ForestModel
from .splits import ranks_of
from .training import TrainingSet
from .tree_columns import Columns, arranged
from .tree_kernels import BRANCH, Sample, Tally, Workspace, grow_trees

_FEWEST_UNITS = 20
_WORK_AT_ONCE = 50_000
"""Progress and interrupts are seen to this often."""
_MOST_NODES = np.iinfo(np.int32).max


class OutOfBag(NamedTuple):
    """Per target: an endless forest's mean squared error, the variance among trees, and MAE over root mean square."""

    squared: FloatArray
    variance: FloatArray
    shape: FloatArray

    def error(self, trees: int, training: TrainingSet) -> float:
        """The mean absolute error to expect of this many trees."""
        return float((self.shape * np.sqrt(self.squared + self.variance / trees)) @ training.target_weights)


class Grower:
    """Grows trees on one training set, and tallies what they tell."""

    def __init__(self, training: TrainingSet, settings: ForestSettings) -> None:
        self.training = training
        self.settings = settings
        self._units = ranks_of(training.units)
        whole_units = self._units.max() >= _FEWEST_UNITS or self._units.max() + 1 == len(self._units)
        self._units = self._units if whole_units else np.arange(len(self._units))
        self.out_of_bag_is_fair = whole_units and not training.ordered and settings.row_ratio <= 0.9
        rows, width = training.x.shape
        self._columns, per_split = arranged(training), max(1, round(settings.feature_ratio * width))
        self._samples = [Sample(self._columns, y.copy(), per_split, settings.leaf_rows) for y in training.y.T]
        self._tallies = [Tally(np.zeros((3, rows)), np.zeros(width)) for _ in self._samples]
        self.work = 400 + rows * (width + 3 * len(self._columns.entries)) / 100
        self._work_per_tree = len(self._samples) * _tree_work(self._columns, settings)

    def try_out(self, count: int, rng: np.random.Generator) -> None:
        """Grow this many trees per target for their tally alone."""
        for drawn, space in self._batches(count, rng):
            self._grow(drawn, space, _empty_nodes(2 * int(drawn.sum()) * len(self._samples)), 0)

    def forest(self, rng: np.random.Generator) -> ForestModel:
        """The settings' number of trees per target, or fewer after an interrupt."""
        # Room for the largest trees possible. Memory that is never written to costs nothing.
        leaves = 1 + int(np.sort(np.bincount(self._units))[self._left_out() :].sum()) // self.settings.leaf_rows
        nodes = _empty_nodes(2 * leaves * self.settings.trees * len(self._samples))
        roots, used = [], 0
        for drawn, space in self._batches(self.settings.trees, rng):
            grown, used = self._grow(drawn, space, nodes, used)
            roots.append(grown)
        arrays = {name: array[:used] for name, array in nodes._asdict().items()}
        return ForestModel(
            encoding=self.training.encoding, targets=self.training.targets, roots=np.vstack(roots), **arrays
        )

    def _grow(self, drawn: BoolArray, space: Workspace, nodes: Nodes, used: int) -> tuple[IntArray, int]:
        """The new trees' roots, with a column per target, and how many nodes are then in use."""
        roots = np.empty((len(self._samples), len(drawn) + 1), np.int64)
        for sample, own_roots, tally in zip(self._samples, roots, self._tallies, strict=True):
            own_roots[0] = used
            grow_trees(sample, drawn, space, nodes, own_roots, tally)
            used = own_roots[-1]
        self.work += len(drawn) * self._work_per_tree
        return roots[:, :-1].T.copy(), used

    def _batches(self, count: int, rng: np.random.Generator) -> Iterator[tuple[BoolArray, Workspace]]:
        space = _workspace(self._columns, rng)
        draws, size = self._draws(rng), 1 + int(_WORK_AT_ONCE / self._work_per_tree)
        for done in range(0, count, size):
            yield np.array(list(islice(draws, min(size, count - done)))), space
            optnet.progress("growing trees", min(done + size, count), count)
            if optnet.stopping() and self.work > 4 * _WORK_AT_ONCE:  # the best so far should still be a forest
                return

    def _left_out(self) -> int:
        """How many units each tree does not draw."""
        count = int(self._units.max()) + 1
        left_out = count - max(1, round(self.settings.row_ratio * count))
        return min(max(left_out, 1), count - 1) if self.out_of_bag_is_fair else left_out

    def _draws(self, rng: np.random.Generator) -> Iterator[BoolArray]:
        """Uniform draws of units. Successive ones leave out different units, so all are out about equally often."""
        count, left_out = self._units.max() + 1, self._left_out()
        starts = np.arange(0, count - left_out + 1, left_out or count + 1)
        while True:
            places = rng.permutation(count)[self._units]
            for start in starts.tolist():
                yield (places < start) | (places >= start + left_out)

    def out_of_bag(self) -> OutOfBag | None:
        """The estimate from the trees so far. The variance among a row's few votes is taken out of its error."""
        votes = np.stack([tally.votes for tally in self._tallies], axis=2)
        count, total, squares = votes[:, votes[0, :, 0] > 1]
        if not self.out_of_bag_is_fair or not len(count):
            return None
        mean = total / count
        variances = np.maximum(squares - total * mean, 0) / (count - 1)
        observed = np.maximum(np.square(mean).mean(axis=0), 1e-300)
        squared = np.maximum(observed - (variances / count).mean(axis=0), observed / 10)
        return OutOfBag(squared, variances.mean(axis=0), np.abs(mean).mean(axis=0) / np.sqrt(observed))

    def importances(self) -> FloatArray:
        """Per feature, how much the splits on it lower the squared error."""
        gains = np.square(self.training.target_weights) @ [tally.gains for tally in self._tallies]
        return np.bincount(self.training.encoding.owners, gains)  # type: ignore[return-value]


def _tree_work(columns: Columns, settings: ForestSettings) -> float:
    (rows, width), share = columns.x.shape, settings.feature_ratio
    drawn, sorted_count = settings.row_ratio * rows, len(columns.entries)
    per_level = 0.008 + sorted_count * (1 / 800 + share / 500) + len(columns.raised) / rows / 400
    per_leaf = (width - sorted_count) * (1 + 3 * share) / 1000
    return float(rows * (0.07 + sorted_count / 1000) + drawn * (np.log2(drawn + 2) * per_level + per_leaf))


def _workspace(columns: Columns, rng: np.random.Generator) -> Workspace:
    rows, width = columns.x.shape
    return Workspace(
        entries=np.empty((2, len(columns.entries), rows + 1), np.uint64),
        columns=np.arange(width),
        branches=np.empty(rows + 1, BRANCH),
        goes_left=np.empty(rows, bool),
        balances=np.empty(rows),
        flags=np.zeros((width, 2)),
        rows=np.empty(rows, np.uint64),
        leaves=np.empty(rows, np.uint64),
        random=rng.integers(1 << 64, size=1, dtype=np.uint64),
    )


def _empty_nodes(count: int) -> Nodes:
    if count > _MOST_NODES:
        raise InputError(f"the forest could have over {_MOST_NODES:,} nodes; ask for fewer trees or more leaf_rows")
    return Nodes(np.empty(count, np.int32), np.empty(count), np.empty(count, np.int32), np.empty(count))
