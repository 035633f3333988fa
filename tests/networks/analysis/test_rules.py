import numpy as np
import pandas as pd
import pytest

import optnet
from optnet.testing import check_node
from optnet_networks.analysis import StepRules


def truth(x):
    return 2 * x.a * x.b + (x.c > 4.5) + 3.0 * ((x.c > 6.5) & (x.d < 2.5))


def rows(seed, count=300):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(np.hstack([rng.random((count, 2)), rng.integers(10, size=(count, 2))]), columns=list("abcd"))


def test_recovers_steps_and_products_exactly():
    result = check_node(StepRules(), data=rows(0).assign(y=truth, z=lambda x: -x.a), target=["y", "z"])
    assert result.model.predict(rows(1)) == pytest.approx(np.column_stack([truth(rows(1)), -rows(1).a]), abs=1e-9)


def test_seldom_finds_anything_in_noise():
    frames = [rows(seed).assign(y=np.random.default_rng([seed, 1]).normal(size=300)) for seed in range(20)]
    models = [optnet.run(StepRules(), data=frame, target="y", test_fraction=0, seed=0).model for frame in frames]
    assert sum(len(model.weights[0]) == 1 for model in models) >= 17
