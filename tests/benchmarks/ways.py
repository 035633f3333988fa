"""One timed job in a process of its own: `python -m tests.benchmarks.ways WAY NETWORK WARM_UP REQUEST`.

Each way takes a network's name and request, loads the input, and returns the work to time.
"""

import json
import sys
from functools import partial

from .harness import timed


def _table(request):
    import pandas as pd

    return pd.read_csv(request["data"])


def _frame(request):
    frame = _table(request)
    return frame.drop(columns="y"), frame.y


def python(network, request):
    import optnet

    if "data" in request:
        request = request | {"data": _table(request)}
    return partial(optnet.run, network, seed=1, jobs=1, **request)


def estimator(network, request):
    from optnet_networks import NetworkRegressor

    rest = {key: value for key, value in request.items() if key not in {"data", "target"}}
    return partial(NetworkRegressor(network, request=rest, random_state=1).fit, *_frame(request))


def abess(network, request):
    from abess import LinearRegression

    return partial(LinearRegression(cv=5).fit, *_frame(request))


def optuna(network, request):
    from .bench_forests import tuned_by_optuna

    return partial(tuned_by_optuna, *_frame(request), seed=1)


def scikit_learn(network, request):
    """The same four kinds of model on five folds, though none is tuned."""
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
    from sklearn.linear_model import ElasticNetCV, LinearRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline

    models = [LinearRegression(), ElasticNetCV(), RandomForestRegressor(), HistGradientBoostingRegressor()]
    return partial(GridSearchCV(Pipeline([("model", models[0])]), {"model": models}).fit, *_frame(request))


def boosting(network, request):
    from sklearn.ensemble import HistGradientBoostingRegressor

    directions = dict.fromkeys(request["increasing"], 1)
    return partial(HistGradientBoostingRegressor(monotonic_cst=directions).fit, *_frame(request))


def gaussian_process(network, request):
    from . import bench_analysis

    frame = _table(request)
    return lambda: bench_analysis.evolve(bench_analysis.gaussian_process(frame), frame, request["goals"]["y"])


def ipopt(network, request):
    from optnet_nodes import read_problem

    from . import routing_peers

    return routing_peers.ipopt(read_problem(request["problem"]))


if __name__ == "__main__":
    way, network, warm_up, request = globals()[sys.argv[1]], sys.argv[2], *map(json.loads, sys.argv[3:])
    way(network, warm_up)()
    print(timed(way(network, request))[0])
