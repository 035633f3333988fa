import numpy as np
import pandas as pd
import pytest

import optnet
from optnet_networks.analysis import AnalysisProblem
from optnet_networks.analysis.study import Study, set_up

rng = np.random.default_rng(0)
FREE = pd.DataFrame(rng.random((120, 4)), columns=list("abcd"))
MIXES = pd.DataFrame(100 * rng.dirichlet([3] * 4, 120), columns=list("abcd")).round(1)
NOISE, HIDDEN = rng.normal(size=(2, 120))
Y = np.sin(3 * FREE.a) + 2 * FREE.b * FREE.c + FREE.d + 0.05 * NOISE


def study_of(problem: AnalysisProblem) -> Study:
    return set_up(problem)


def studied(frame, goals, **more):
    return optnet.run(optnet.node(study_of)(), data=frame, goals=goals, seed=0, jobs=1, **more)


@pytest.mark.parametrize(
    ("frame", "goals", "outputs"),
    [
        (FREE.assign(y=Y), {"y": 1, "a": "min"}, "y"),
        (FREE.assign(y=Y + (HIDDEN > 0), on=1.0 * (HIDDEN > 0)), {"y": 1, "on": "min"}, "y"),
        (FREE.assign(y=FREE.a + FREE.b), {"y": "max", "a": [0.2, 0.4]}, "y"),
        (FREE.assign(y=Y), {"y": "max", "b": "min"}, "y"),
        (FREE.assign(y=FREE.a + FREE.b), {"y": "max", "a": "min", "b": "min"}, "y"),
        (FREE.assign(y=FREE.a + FREE.b)[["a", "b", "y"]], {"y": 1, "a": "min", "b": "min"}, "y"),
        (FREE.assign(y=np.sin(3 * FREE.a)), {"y": "max", "a": "min"}, "y"),
        (FREE.assign(y=Y, z=FREE.a - FREE.d**2), {"y": "max", "z": "min"}, "yz"),
        (FREE.assign(y=Y, z=3 - FREE.a - FREE.d + 0.05 * HIDDEN), {"y": 1, "z": "min"}, "yz"),
        (FREE.assign(y=Y + 0.2 * HIDDEN, z=2 * Y + 0.4 * HIDDEN), {"y": 1, "z": "min"}, "yz"),
        (FREE.assign(y=Y, z=FREE @ [2, 2, 2, 2]), {"y": 1, "z": "min", "a": "min"}, "yz"),
        (MIXES.assign(y=MIXES.a * MIXES.b / 100 + NOISE), {"y": 5, "a": "min"}, "y"),
        (MIXES.assign(y=MIXES.a * MIXES.b / 100, z=MIXES @ [3, 1, 2, 0.5]), {"y": 5, "z": "min"}, "yz"),
    ],
)
def test_outputs_are_told_from_inputs_in_any_order_of_the_columns(frame, goals, outputs):
    for order in frame.columns, np.roll(frame.columns[::-1], 2):
        study = studied(frame[order], goals)
        assert set(study.outputs) == set(outputs)
        assert all(f"Took {name!r} as an" in " ".join(study.notes) for name in goals if isinstance(goals[name], str))


def test_two_columns_that_could_each_follow_from_the_other_are_asked_about():
    frame, goals = FREE.assign(y=3 * FREE.a + 0.05 * NOISE), {"y": "max", "a": "min"}
    with pytest.raises(optnet.InputError, match="which follows from which"):
        studied(frame, goals)
    assert studied(frame, goals, outputs=["y"]).outputs == ("y",)


@pytest.mark.parametrize(("y", "z"), [(Y, HIDDEN), (Y + HIDDEN, FREE.a + 0.35 * HIDDEN), (NOISE, HIDDEN)])
def test_a_column_that_is_hard_to_predict_stays_an_output(y, z):
    assert studied(FREE.assign(y=y, z=z), {"y": 1, "z": "min"}).outputs == ("y", "z")


def test_published_tables_in_another_order(real_data):
    concrete, energy = (pd.read_csv(real_data / "tables" / name) for name in ("Concrete_Data.csv", "ENB2012_data.csv"))
    study = studied(concrete.iloc[:, [1, 2, 3, 4, 5, 6, 7, 0, 8]], {"strength": "max", "cement": "min"})
    assert study.outputs == (concrete.columns[8].strip(),)
    energy = energy[["y2", *energy.columns[:9]]]
    assert studied(energy, {"y1": 15, "y2": "min"}).outputs == ("y1", "y2")
