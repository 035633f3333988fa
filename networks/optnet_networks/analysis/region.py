"""The inputs that a problem allows, and how a search node's candidates map onto them."""

import math
from collections.abc import Sequence

import numpy as np

from optnet import BoolArray, FloatArray, InputError, IntArray
from optnet_nodes.search import BinarySpace, BoxSpace

from .constraints import Constraint
from .contract import Input, Kind

_ANCHOR_NODES = 100_000
_LIMIT_REACHED = 1


class Region:
    """A candidate has a column per input that is not fixed; an input with `steps` is searched by position."""

    def __init__(self, inputs: Sequence[Input], constraints: Sequence[Constraint]) -> None:
        self.inputs = inputs
        self.constraints = constraints
        self.steps = {j: np.unique(given.steps) for j, given in enumerate(inputs) if given.steps}
        self.low, self.high = np.array([_limits(given) for given in inputs], float).T.copy()
        self.free = np.flatnonzero(self.low < self.high)
        self.whole = np.array([given.kind != "real" and not given.steps for given in inputs])
        self.categorical = np.array([given.kind == "categorical" for given in inputs])
        self.real = np.array([j for j in self.free if not self.whole[j] and j not in self.steps], int)
        self.importance = np.array([given.importance for given in inputs])
        self.weights = np.array(
            [[each.weights.get(given.name, 0.0) for given in inputs] for each in constraints]
        ).reshape(len(constraints), len(inputs))
        self.least = np.array([-math.inf if each.low is None else each.low for each in constraints])
        self.most = np.array([math.inf if each.high is None else each.high for each in constraints])

    def space(self) -> BinarySpace | BoxSpace:
        """What the search node explores: bits where every choice is between 0 and 1."""
        low, high = self.encode(np.array([self.low, self.high]))
        kinds: tuple[Kind, ...] = tuple(
            "integer" if j in self.steps else self.inputs[j].kind for j in self.free.tolist()
        )
        if "real" not in kinds and (low == 0).all() and (high == 1).all():
            return BinarySpace(size=len(kinds))
        return BoxSpace(low=low, high=high, kinds=kinds)

    def encode(self, points: FloatArray) -> FloatArray:
        """Rows of inputs as candidates."""
        candidates = np.clip(points, self.low, self.high)
        candidates[:, self.whole] = np.rint(candidates[:, self.whole])
        for j, steps in self.steps.items():
            candidates[:, j] = np.abs(candidates[:, j, None] - steps).argmin(axis=1)
        return candidates[:, self.free]

    def decode(self, candidates: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Candidates as rows of inputs, moved onto the constraints, and the rows for which that was possible."""
        points = np.tile(self.low, (len(candidates), 1))
        points[:, self.free] = candidates
        for j, steps in self.steps.items():
            points[:, j] = steps[points[:, j].astype(int)] if len(steps) > 1 else steps[0]
        if not self.constraints:
            return points, np.ones(len(points), bool)
        from .projection import Polytope, repair

        allowed = np.full((len(self.low), max(map(len, self.steps.values()), default=1)), np.nan)
        for j, steps in self.steps.items():
            allowed[j, : len(steps)] = steps
        shape = Polytope(self.weights, self.least, self.most, self.low, self.high, self.whole, allowed)
        return points, repair(shape, points)

    def anchor(self) -> FloatArray:
        """One row of inputs that obeys everything, or an error that names constraints which conflict."""
        points, allowed = self.decode(self.encode((self.low + self.high)[None] / 2))
        if not allowed[0] and (solution := self._solve(np.arange(len(self.constraints)))) is not None:
            points, allowed = self.decode(self.encode(solution[None]))
        if allowed[0]:
            return np.asarray(points[0])
        conflict = np.arange(len(self.constraints))
        for row in range(len(self.constraints)):
            if self._solve(conflict[conflict != row]) is None:
                conflict = conflict[conflict != row]
        listed = " and ".join(f"'{self.constraints[row]}'" for row in conflict.tolist() or range(len(self.least)))
        raise InputError(f"no inputs within their bounds and fixed values obey {listed}", ("constraints",))

    def distances(self, points: FloatArray, others: FloatArray) -> FloatArray:
        """From each point to each other one. A different category counts as a whole range."""
        spans = np.where(self.low < self.high, self.high - self.low, 1.0)
        differences = points[:, None] - others
        scaled = np.where(self.categorical, differences != 0, differences / spans)
        return np.asarray(np.linalg.norm(scaled * self.importance, axis=-1))

    def named(self, point: FloatArray) -> dict[str, float | int | str]:
        """A row of inputs as a user writes it."""
        return {
            given.name: given.levels[int(value)] if given.levels else int(value) if given.kind == "integer" else value
            for given, value in zip(self.inputs, point.tolist(), strict=True)
        }

    def _solve(self, rows: IntArray) -> FloatArray | None:
        """A point that obeys these constraints, by integer programming, with one bit for each step of an input."""
        from scipy.linalg import block_diag
        from scipy.optimize import Bounds, LinearConstraint, milp

        size, bits = len(self.low), sum(map(len, self.steps.values()))
        constraints = [
            LinearConstraint(np.pad(self.weights[rows], ((0, 0), (0, bits))), self.least[rows], self.most[rows])
        ]
        if bits:
            values = block_diag(*self.steps.values())
            one_each = np.pad(block_diag(*map(np.ones_like, self.steps.values())), ((0, 0), (size, 0)))
            constraints.append(LinearConstraint(np.hstack([-np.eye(size)[list(self.steps)], values]), 0, 0))
            constraints.append(LinearConstraint(one_each, 1, 1))
        bounds = Bounds(np.append(self.low, np.zeros(bits)), np.append(self.high, np.ones(bits)))
        whole = np.append(self.whole, np.ones(bits))
        found = milp(
            np.zeros(size + bits),
            constraints=constraints,
            integrality=whole,
            bounds=bounds,
            options={"node_limit": _ANCHOR_NODES},
        )
        if found.x is None and found.status == _LIMIT_REACHED:
            raise InputError("could not tell whether any whole numbers obey the constraints", ("constraints",))
        return None if found.x is None else np.asarray(found.x[:size])


def _limits(given: Input) -> tuple[float, float]:
    if given.levels:
        return 0, len(given.levels) - 1
    if given.steps:
        return min(given.steps), max(given.steps)
    if given.kind == "real":
        return given.low, given.high
    if math.ceil(given.low) > given.high:
        raise InputError(f"input {given.name!r}: there is no whole number from {given.low:g} to {given.high:g}")
    return math.ceil(given.low), math.floor(given.high)
