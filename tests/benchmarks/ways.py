"""One timed job in a process of its own: `python -m tests.benchmarks.ways WAY NETWORK WARM_UP REQUEST`.

Each way takes a network's name and request, and loads the input. It returns the work to time, and a function that
judges the work's answer.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from .harness import timed
from .workloads import signal

SIMULATED_BY_SIMPY = 500_000


def _table(request):
    import pandas as pd

    return pd.read_csv(request["data"])


def _fitting(network, request, fit):
    frame = _table(request)
    x = frame.drop(columns="y")
    return partial(fit, x, frame.y), partial(_error, network, list(x))


def _error(network, names, model):
    """The mean distance from the true function, on new rows."""
    import pandas as pd

    x = np.random.default_rng(0).random((2000, len(names)))
    truth = signal(x, curved=not network.startswith("feature-selection"))
    return np.abs(model.predict(pd.DataFrame(x, columns=names)) - truth).mean()


def _miss(request, inputs):
    return abs(signal(np.array([inputs], float), curved=True)[0] - request["goals"]["y"])


def _answer(network, request, result):
    if "target" in request:
        return _error(network, [name for name in request["data"] if name != "y"], result.model)
    if "goals" in request:
        return _miss(request, [result.inputs[name] for name in request["data"] if name != "y"])
    field = {"routing": "objective", "qos-routing": "objective", "profitable-tour": "profit"}.get(network)
    return field and result[field]


def python(network, request):
    import optnet

    if "data" in request:
        request = request | {"data": _table(request)}
    return partial(optnet.run, network, seed=1, jobs=1, **request), partial(_answer, network, request)


def estimator(network, request):
    from optnet_networks import NetworkRegressor

    rest = {key: value for key, value in request.items() if key not in {"data", "target"}}
    return _fitting(network, request, NetworkRegressor(network, request=rest, random_state=1).fit)


def abess(network, request):
    from abess import LinearRegression

    return _fitting(network, request, LinearRegression(cv=5).fit)


def optuna(network, request):
    from .bench_forests import tuned_by_optuna

    return _fitting(network, request, partial(tuned_by_optuna, seed=1))


def scikit_learn(network, request):
    """The same four kinds of model on five folds, though none is tuned."""
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
    from sklearn.linear_model import ElasticNetCV, LinearRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline

    models = [LinearRegression(), ElasticNetCV(), RandomForestRegressor(), HistGradientBoostingRegressor()]
    return _fitting(network, request, GridSearchCV(Pipeline([("model", models[0])]), {"model": models}).fit)


def boosting(network, request):
    from sklearn.ensemble import HistGradientBoostingRegressor

    directions = dict.fromkeys(request["increasing"], 1)
    return _fitting(network, request, HistGradientBoostingRegressor(monotonic_cst=directions).fit)


def gaussian_process(network, request):
    from .bench_analysis import evolve, gaussian_process

    frame = _table(request)
    return lambda: evolve(gaussian_process(frame), frame, request["goals"]["y"]), partial(_miss, request)


def ipopt(network, request):
    from optnet_nodes import read_problem

    from . import routing_peers

    return routing_peers.ipopt(read_problem(request["problem"])), lambda objective: objective


def pyvrp(network, request):
    """Its iterated local search works in whole numbers, here thousandths, and stops after 1,000 idle iterations."""
    from pyvrp import Client, Depot, Location, ProblemData, VehicleType, solve
    from pyvrp.stop import NoImprovement

    problem = json.loads(Path(request["problem"]).read_text())
    points = np.array([[place["x"], place["y"]] for place in [problem["depot"], *problem["customers"]]])
    distances = np.round(1000 * np.linalg.norm(points[:, None] - points, axis=2)).astype(np.int64)
    clients = [
        Client(number, delivery=[round(1000 * each["weight"])], prize=round(1000 * each["profit"]), required=False)
        for number, each in enumerate(problem["customers"], 1)
    ]
    vehicle = VehicleType(1, capacity=[1000 * problem["capacity"]])
    data = ProblemData(
        [Location(*point) for point in points], clients, [Depot(0)], [vehicle], [distances], [0 * distances]
    )

    def profit(best):
        return (best.prizes() - best.distance()) / 1000 if best.is_feasible() else None

    return lambda: solve(data, NoImprovement(1000), seed=1, collect_stats=False).best, profit


def simpy(network, request):
    """A share of the packets, whose time `measure` scales up."""
    from . import simpy_models

    if network == "interface-simulation":
        service_ms = [0.1]
        sources = [(rank, [([0], rate / 10)]) for rank, rate in enumerate(request["rates_mbps"])]
    else:
        import optnet

        routed = optnet.restore(request["paths"])
        problem, kbits = routed.problem, routed.problem.packet_bytes * 8 / 1000
        service_ms = (kbits / problem.links.capacity_mbps).tolist()
        sources = [(rank, []) for rank in problem.demands.service_class.tolist()]
        for path in routed.paths:
            sources[path.demand][1].append((path.links, path.rate_mbps / kbits))
    until_ms = SIMULATED_BY_SIMPY / sum(rate for _, routes in sources for _, rate in routes)
    return partial(simpy_models.simulate, service_ms, sources, until_ms), lambda paths: None


def around(network, request, result):
    """Seconds for what the shell adds once its imports are done: reading and checking, and the folder's files."""
    from optnet import inputs, load
    from optnet.runtime.execution import Ending, Job
    from optnet.storage.folder import _write_result

    node, values = inputs.split_inputs(load(network), None, request)
    port = inputs.chosen_port(node, None)
    reading, message = timed(lambda: inputs.build_request(node, port, values), 3)
    with tempfile.TemporaryDirectory() as folder:
        writing, _ = timed(lambda: _write_result(Path(folder), network, Job(node, port, message, 1), Ending(result)), 3)
    return {"reading": reading, "writing": writing}


def peak_mebibytes():
    """Of this process alone: `getrusage` would start from its parent's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def measure(way, network, warm_up, request):
    way(network, warm_up)[0]()
    work, judge = way(network, request)
    seconds, value = timed(work)
    if seconds < 0.3:
        seconds, _ = timed(work, 5)
    if way is simpy:
        seconds *= request["packets"] / SIMULATED_BY_SIMPY
    figures = {"seconds": seconds, "memory": peak_mebibytes(), "answer": judge(value)}
    return figures | around(network, request, value) if way is python else figures


if __name__ == "__main__":
    print(json.dumps(measure(globals()[sys.argv[1]], sys.argv[2], *map(json.loads, sys.argv[3:]))))
