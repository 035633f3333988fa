import numpy as np
import pandas as pd
import pytest

import optnet
from optnet_networks.analysis import ModelCreation
from optnet_networks.analysis.support import Metric
from optnet_nodes.regression import OLS, GaussianProcess, RegressionProblem, RegressionResult


def create(data, target="y", orchestrator=None, **regressors):
    network = optnet.Network(
        nodes={"orchestrator": orchestrator or ModelCreation(), **regressors},
        connections=[f"orchestrator.regress -> {name}.fit" for name in regressors],
        ports={"create": "orchestrator.create"},
    )
    return optnet.run(network, data=data, target=target, features=["a", "b"], seed=0, jobs=1)


def linear_on(columns, sizes, most_rows=np.inf):
    def fit(problem: RegressionProblem) -> RegressionResult:
        sizes.append(len(problem.data.values))
        if sizes[-1] > most_rows:
            raise RuntimeError("too many rows")
        return OLS().fit(problem.replace(features=columns)).replace(work=1.0)

    return optnet.node(fit)()


def table(rows=300):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=["a", "b", "noise"])
    return frame.assign(y=frame.a + 0.1 * frame.noise, z=frame.b + 0.1 * frame.noise, both=frame.a + frame.b)


def test_a_hopeless_regressor_is_fitted_once():
    good, bad = [], []
    pool = create(table(), good=linear_on("a", good), bad=linear_on("b", bad))
    assert (good, bad) == ([240] * 5 + [300], [240])
    assert pool.evidence.names == ("good",) and pool.dropped["bad"] == pytest.approx(10, rel=0.3)
    everyone = create(table(), "y", ModelCreation(least_gain=0), good=linear_on("a", []), bad=linear_on("b", []))
    assert everyone.evidence.names == ("good", "bad")


@pytest.mark.parametrize("target", ["both", ["y", "z"]])
def test_a_regressor_stays_if_it_adds_to_the_blend_or_serves_another_target(target):
    assert create(table(), target, first=linear_on("a", []), second=linear_on("b", [])).dropped == {}


def test_a_close_rival_stays():
    frame = table().assign(b=lambda x: x.a + 0.02 * x.b)
    assert create(frame, first=linear_on("a", []), second=linear_on("b", [])).dropped == {}


def test_the_last_fold_stands_in_where_all_rows_cannot_be_fitted():
    pool = create(table(), only=linear_on("a", [], most_rows=299))
    assert len(pool.evidence.rows) == 120
    assert pool.models[0][0].predict(table()) == pytest.approx(table().a, abs=0.05)


def test_a_warm_start_does_not_flatter_the_evidence():
    frame = table(100).assign(y=lambda x: x.noise)
    evidence = create(frame, smooth=GaussianProcess()).evidence
    assert ((evidence.predicted[..., 0] - evidence.measured) ** 2).mean() > 0.97 * frame.y.var(ddof=0)


@pytest.mark.parametrize("count", [1, 7])
def test_nearest_rows_match_brute_force(count):
    rng = np.random.default_rng(0)
    rows, transform, units = rng.normal(size=(300, 3)), rng.normal(size=(3, 3)), rng.integers(40, size=300)
    exact = np.linalg.norm((rows[:, None] - rows) @ transform, axis=2) + 1e9 * (units[:, None] == units)
    distances, found = Metric(transform=transform, rows=rows).nearest(rows, count, (units, units))
    assert (found == np.argsort(exact)[:, :count]).all() and distances == pytest.approx(np.sort(exact)[:, :count])
