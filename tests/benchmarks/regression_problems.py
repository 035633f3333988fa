"""The problems of the selection and forest benchmarks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from optnet_nodes import read_table

TEST_ROWS = 500
TABLES = {
    "winequality-red.csv": ("quality", []),
    "Concrete_Data.csv": (-1, []),
    "auto-mpg.csv": ("mpg", [-1]),
    "ENB2012_data.csv": ("y1", ["y2"]),
    "communities.data": (-1, [0, 1, 2, 3, 4]),
    "tecator.csv": ("fat", ["moisture", "protein"]),
    "Chemical-II.csv": ("target", []),
    "AmesHousing.txt": ("SalePrice", ["Order", "PID"]),
}
"""Each table's target, and the columns that are other targets or identifiers."""


@dataclass(frozen=True)
class Synthetic:
    """The paper's problem: normal features, 15 of them with weights from U(0, 10), noise 20% of the variance."""

    train: pd.DataFrame
    test: pd.DataFrame
    true: list[str]

    @classmethod
    def draw(cls, seed, rows=500, features=100, correlation=0.0):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((features, rows + TEST_ROWS))
        for column in range(1, features if correlation else 0):
            x[column] = correlation * x[column - 1] + np.sqrt(1 - correlation**2) * x[column]
        true = rng.choice(features, 15, replace=False)
        signal = rng.uniform(0, 10, 15) @ x[true]
        y = signal + rng.normal(0, signal.std() / 2, len(signal))
        frame = pd.DataFrame(np.vstack([x, y]).T, columns=[*(f"x{column}" for column in range(features)), "y"])
        return cls(frame[:rows].copy(), frame[rows:].copy(), [f"x{column}" for column in true])

    def mae(self, predicted):
        return np.abs(predicted - self.test.y.to_numpy()).mean()

    def oracle_mae(self):
        """The test error of least squares on the true features."""
        train, test = (np.c_[np.ones(len(part)), part[self.true]] for part in (self.train, self.test))
        return self.mae(test @ np.linalg.lstsq(train, self.train.y)[0])


def published(data, name):
    """A published table, its target, and the columns to leave out."""
    table = read_table(data / "tables" / name)
    target, excluded = TABLES[name]
    target, *excluded = (table.names[key if isinstance(key, int) else table.index(key)] for key in [target, *excluded])
    return table, target, excluded
