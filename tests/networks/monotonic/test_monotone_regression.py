from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import optnet
from optnet.testing import check_node
from optnet_nodes import OLS, MonotoneMLP
from optnet_nodes.regression import Regressor


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((200, 3)), columns=["area", "age", "luck"])
    return table.assign(price=3 * table.area**2 - table.age + 0.1 * rng.normal(size=200))


def run(houses, regressor, **directions):
    network = optnet.load("monotone-regression").replace({"regressor": regressor})
    directions = directions or {"increasing": ["area"], "decreasing": ["age"]}
    return optnet.run(network, data=houses, target="price", seed=0, jobs=1, **directions)


def test_the_defaults_give_a_proved_model_and_conform(houses):
    result = check_node("monotone-regression", data=houses, target="price", increasing="area", decreasing="age")
    assert result.to_json()["guarantee"] == {"kind": "proof", "increasing": ["area"], "decreasing": ["age"]}
    assert result.test_mae < 0.11 and result.wrong_steps == {"area": 0, "age": 0}
    assert [chart.x for chart in result.sections()[-1].blocks[1:]] == ["area", "age"]


@pytest.mark.parametrize("regressor", ["OLS", "RandomForest"])
def test_other_regressors_are_monotone_by_construction(houses, regressor):
    assert run(houses, regressor).guarantee.kind == "construction"


def test_the_guarantee_survives_feature_selection(houses):
    selection = optnet.load("feature-selection").replace({"selector": "Stepwise", "regressor": MonotoneMLP(hidden=3)})
    result = run(houses, selection, increasing=["area"], decreasing=["age"], max_features=1)
    assert result.features == ("area",)
    assert result.guarantee.to_json() == {"kind": "proof", "increasing": ["area"], "decreasing": []}


def test_steps_the_wrong_way_are_counted_where_nothing_is_guaranteed(houses):
    result = run(houses, MonotoneMLP(hidden=3, method="backpropagation"), increasing=["age"])
    assert result.guarantee.kind == "none" and result.wrong_steps["age"] > 1000


def test_a_regressor_that_ignores_directions_is_caught(houses):
    class Careless(Regressor):
        """Claims to keep directions, and drops them."""

        honours_directions: ClassVar[bool] = True

        def learn(self, training):
            return OLS().learn(training.replace(increasing=()))

    with pytest.raises(optnet.InputError, match="'age', but its model goes against it"):
        run(houses, Careless(), increasing=["age"])
