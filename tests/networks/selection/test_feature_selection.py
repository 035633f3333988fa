from itertools import product

import numpy as np
import pandas as pd
import pytest

import optnet
from optnet.testing import check_node
from optnet_nodes import OLS, RegressionProblem, Regressor, Subsets
from optnet_nodes.regression.preparation import prepare


def table(rows=200, columns=10, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=4 * frame.x1 - 3 * frame.x3 + 2 * frame.x4 + rng.normal(size=rows))


def select(frame, network="feature-selection", **changes):
    return optnet.run(network, data=frame, **{"target": "y", "seed": 0, "jobs": 1} | changes)


class FitOnly(Regressor):
    """Least squares without the fast ports, which claims to be slow."""

    def learn(self, training):
        return OLS().learn(training).replace(work=2e5)


@pytest.mark.parametrize("network", ["feature-selection", "feature-selection-classic"])
def test_the_true_features_are_found(network):
    result = check_node(network, data=table(400), target="y")
    assert result.features == ("x1", "x3", "x4")
    assert result.test_mae < 1 < 3 < result.baselines["mean"]
    assert result.baselines["untuned"] < 1
    sizes, errors = zip(*((len(point.features), point.estimated_error) for point in result.front), strict=True)
    assert list(sizes) == sorted(set(sizes))
    assert list(errors) == sorted(errors, reverse=True)


@pytest.mark.parametrize("selector", ["OSGA", "Stepwise"])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_reaches_the_brute_force_optimum(selector, seed):
    frame = table(60, 8, seed)
    frame = frame.assign(x0=frame.x1 - frame.x3 + 0.3 * frame.x0)  # forward selection takes this decoy first
    training = prepare(RegressionProblem(data=frame, target="y", test_fraction=0)).training
    errors = OLS().score(Subsets(training=training, masks=list(product([0, 1], repeat=8)))).errors
    assert select(frame, selector=selector, test_fraction=0).estimated_error == pytest.approx(errors.min())


@pytest.mark.parametrize("selector", ["OSGA", "Stepwise"])
def test_features_forced_in_left_out_and_capped(selector):
    def chosen(**request):
        return select(table(), selector=selector, **request).features

    assert chosen(include=["x7", "x0"]) == ("x0", "x1", "x3", "x4", "x7")
    assert chosen(exclude=["x1", "x6"]) == ("x3", "x4")
    assert chosen(max_features=2) == ("x1", "x3")
    assert chosen(max_features=2, include="x9") == ("x1", "x9")
    assert chosen(max_features=1, include="x9") == ("x9",)
    assert chosen(features=["x1", "x4"]) == ("x1", "x4")
    assert chosen(increasing="x3") == ("x1", "x4")


def test_false_features_stay_few_when_columns_outnumber_rows():
    results = [select(table(50, 1000, seed), test_fraction=0) for seed in range(8)]
    assert sum({"x1", "x3", "x4"} <= set(result.features) for result in results) >= 7
    assert sum(len(set(result.features) - {"x1", "x3", "x4"}) for result in results) <= 2


def test_noise_gives_the_mean_and_an_exact_law_no_extra_feature():
    frame = table()
    result = select(frame.assign(y=np.random.default_rng(5).normal(size=200)))
    assert result.features == ()
    assert result.test_mae == pytest.approx(result.baselines["mean"])
    assert result.model.predict(frame).shape == (200,)
    assert select(frame.assign(y=frame.x2 + 0.001 * frame.x5)).features == ("x2", "x5")


def test_an_untidy_table():
    frame = table().assign(kind=list("pqrs") * 50, idle=list("uuuvvvww") * 25, one=1, id=range(200))
    frame = frame.assign(copy=frame.x1, y=frame.y + 3 * (frame.kind == "q"), x4=1.7e9 + frame.x4)
    frame.loc[::40, "x3"] = np.nan
    result = select(frame)
    assert {"x1" if name == "copy" else name for name in result.features} == {"x1", "x3", "x4", "kind"}
    assert len(result.features) == 4
    assert {f"kind={level}" for level in "pqrs"} <= result.model.to_json()["coefficients"]["y"].keys()


def test_products_find_what_a_line_cannot():
    frame = table().assign(y=lambda frame: frame.x2 * frame.x6 + 0.01 * frame.y)
    assert {"x2", "x6"} <= set(select(frame, **{"regressor.degree": 2}).features)


@pytest.mark.parametrize("selector", ["OSGA", "Stepwise"])
def test_a_slow_regressor_without_fast_ports_gets_few_subsets(selector):
    result = select(table(), selector=selector, regressor=FitOnly())
    assert {"x1", "x3", "x4"} <= set(result.features)
    assert result.evaluations <= 30


@pytest.mark.parametrize("regressor", ["RandomForest", "forest-tuning"])
def test_forests_as_the_regressor(regressor):
    frame = table(120, 5).assign(y=lambda frame: frame.x2**2 + frame.x0 + frame.x3)
    result = select(frame, regressor=regressor, **{"orchestrator.budget.evaluations": 6})
    assert result.features == ("x0", "x2", "x3")
    assert result.regressor["settings"]["trees"] == len(result.model.roots)


def test_a_regressor_that_reports_no_work_still_ends():
    class Silent(Regressor):
        """Reports no work."""

        def learn(self, training):
            return OLS().learn(training).replace(work=0)

    assert select(table(), regressor=Silent(), **{"orchestrator.budget.work": 2e6}).evaluations <= 20


def test_a_regressors_refusal_reaches_the_user():
    with pytest.raises(optnet.InputError, match="FitOnly cannot keep a model monotone"):
        select(table(), regressor=FitOnly(), increasing="x1")


def test_subsets_that_fail_are_reported_and_never_win():
    class Fragile(FitOnly):
        """Fails on one column."""

        def learn(self, training):
            if "x4" in training.features:
                raise ArithmeticError("not x4")
            return super().learn(training)

    result = select(table(), regressor=Fragile())
    assert {"x1", "x3"} <= set(result.features)
    assert "x4" not in result.features
    assert "not x4" in result.warnings[0]
