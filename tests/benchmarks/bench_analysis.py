"""Optimization analysis"""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import optnet
from optnet_networks.analysis import ModelPool
from optnet_nodes.regression import RegressionProblem

from .harness import Figures, timed, verdict

PEERS = ["scikit-learn", "scipy"]
ROWS, INPUTS, NOISE, GOALS = 400, 9, 0.05, 5
NAMES = [f"x{j}" for j in range(INPUTS)]


def quadratic(x, rng):
    centred, curvature = x - rng.uniform(0.3, 0.7, INPUTS), rng.normal(size=(INPUTS, INPUTS))
    return centred @ rng.normal(size=INPUTS) + ((centred @ curvature) * centred).sum(axis=1)


def ridges(x, rng):
    first, second, third = ((x - 0.5) @ rng.normal(size=(INPUTS, 3))).T
    return np.sin(1.5 * first) + np.tanh(second) + 0.3 * np.exp(0.5 * third)


def power_law(x, rng):
    return np.prod((0.5 + x) ** rng.uniform(-1, 1, INPUTS), axis=1)


def staircases(x, rng):
    return np.floor(x[:, :4] * rng.integers(2, 5, 4)) @ rng.uniform(0.5, 1.5, 4)


def regimes(x, rng):
    on = x[:, :5] > rng.uniform(0.3, 0.7, 5)
    return np.where(on[:, 0], 2 + 1.5 * on[:, 1] - on[:, 2], on[:, 3] * 2.5 - 1.0 * (on[:, 4] & on[:, 1]))


def slope_with_jumps(x, rng):
    return x @ rng.normal(size=INPUTS) + (x[:, :3] > rng.uniform(0.3, 0.7, 3)) @ rng.uniform(1, 2, 3)


def friedman(x, rng):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def waves(x, rng):
    return np.sin(5 * x[:, 0] + rng.uniform(0, 6)) * np.cos(4 * x[:, 1]) + x[:, 2] ** 2


def kinks(x, rng):
    return np.maximum(x[:, 0], x[:, 1]) + 2 * np.abs(x[:, 2] - rng.uniform(0.3, 0.7))


KINDS = {
    "smooth": [quadratic, ridges, power_law],
    "stepped": [staircases, regimes, slope_with_jumps],
    "idle inputs": [friedman, waves, kinks],
}


def case(function, seed):
    """Noisy measurements, the true function in standard deviations, and values that it takes at other points."""
    rng = np.random.default_rng([seed, *function.__name__.encode()])
    x = rng.random((ROWS, INPUTS))
    spread = function(x, np.random.default_rng(seed)).std()

    def truth(points):
        return function(np.atleast_2d(points), np.random.default_rng(seed)) / spread

    frame = pd.DataFrame(x, columns=NAMES).assign(y=truth(x) + NOISE * rng.normal(size=ROWS))
    goals = np.quantile(truth(rng.random((2000, INPUTS))), np.linspace(0.05, 0.95, GOALS), method="nearest")
    return frame, truth, goals.tolist()


def forest(frame):
    return RandomForestRegressor(random_state=0).fit(frame[NAMES].to_numpy(), frame.y)


def gaussian_process(frame):
    kernel = ConstantKernel() * RBF(np.ones(INPUTS), (1e-2, 1e3)) + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore"):  # an idle input's length scale ends at its limit
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(frame[NAMES].to_numpy(), frame.y)


def evolve(model, frame, goal):
    bounds = list(zip(frame[NAMES].min(), frame[NAMES].max(), strict=True))
    options = {"maxiter": 60, "polish": False, "vectorized": True, "updating": "deferred", "seed": 0}
    return differential_evolution(lambda x: np.abs(model.predict(x.T) - goal), bounds, **options).x


@cache
def created(problem):
    return optnet.run("model-creation", problem, seed=0, jobs=1)


def create(problem: RegressionProblem) -> ModelPool:
    """Like the peers, optnet fits its models once per table, for all of the table's goals."""
    return created(problem)


def propose(network, frame, goal):
    found = optnet.run(network, data=frame, goals={"y": goal}, alternatives=0, seed=0, jobs=1)
    return [found.inputs[name] for name in NAMES], found.predicted["y"], found.uncertainty["y"]


def peer_misses(fit, frame, truth, goals):
    model = fit(frame)
    return [abs(truth(evolve(model, frame, goal))[0] - goal) for goal in goals]


def known_functions():
    network = optnet.load("optimization-analysis").replace({"creation": optnet.node(create)()})
    misses, held = {}, []
    for function in (function for functions in KINDS.values() for function in functions):
        frame, truth, goals = case(function, seed=100)
        points, predicted, widths = map(
            np.array, zip(*(propose(network, frame, goal) for goal in [*goals, "max"]), strict=True)
        )
        own, errors = np.abs(truth(points[:-1]) - goals), truth(points) - predicted
        held.append(norm.cdf((widths - errors) / NOISE) - norm.cdf((-widths - errors) / NOISE))
        peers = [peer_misses(fit, frame, truth, goals) for fit in (forest, gaussian_process)]
        misses[function] = np.mean([own, *peers], axis=1)
    header = ["optnet", "forest", "Gaussian process"]
    yield Figures(
        "Miss on known functions",
        f"{ROWS} uniform rows of {INPUTS} inputs, with noise of {NOISE} standard deviations. Each is asked for "
        f"{GOALS} values, from its 5th to its 95th percentile. The miss is the mean distance of the true function at "
        "the proposal from the value asked for, in standard deviations. The peers are scikit-learn's random forest "
        "and its Gaussian process with a length scale per input, each searched by SciPy's differential evolution.",
        ["kind", "function", *header],
        [[kind, each.__name__.replace("_", " "), *misses[each].tolist()] for kind in KINDS for each in KINDS[kind]],
    )
    rows = []
    for label, functions, limits in ("smooth", KINDS["smooth"], (0.25, 1.1)), ("all kinds", list(misses), (0.5, 0.5)):
        own, *peers = np.mean([misses[function] for function in functions], axis=0).tolist()
        for name, peer, limit in zip(header[1:], peers, limits, strict=True):
            rows.append([label, name, own, peer, own / peer, f"at most {limit}", verdict(own / peer <= limit)])
    yield Figures(
        "Against the targets",
        "Means over the functions above.",
        ["functions", "peer", "optnet", "peer's miss", "ratio", "target", ""],
        rows,
    )
    yield Figures(
        "Intervals",
        "The chance that a new measurement at the proposal lies within its 90% interval, over the functions above.",
        ["goal", "chance"],
        [["a value", float(np.mean(np.array(held)[:, :-1]))], ["the maximum", float(np.mean(np.array(held)[:, -1]))]],
    )


def speed():
    frame, _, goals = case(ridges, seed=101)
    rows = []
    for count in 100, ROWS:
        part = frame[:count]
        analyse = partial(optnet.run, "optimization-analysis", data=part, goals={"y": goals[1]}, seed=0, jobs=1)
        create = partial(optnet.run, "model-creation", data=part, target="y", seed=0, jobs=1)
        peers = [lambda fit=fit, part=part: evolve(fit(part), part, goals[1]) for fit in (forest, gaussian_process)]
        seconds = [timed(work, repeats=3)[0] for work in (analyse, partial(analyse, alternatives=0), create, *peers)]
        rows.append([f"{count} x {INPUTS}", *seconds, "well under 60", verdict(seconds[0] < 30)])
    return Figures(
        "Time",
        "CPU seconds for one goal. optnet tests five kinds of model on held-out rows, and by default finds four "
        "proposals; a peer fits one model once and finds one.",
        ["table", "optnet", "with one proposal", "model creation alone", "forest", "Gaussian process", "target", ""],
        rows,
    )


def real_tables(data):
    requests = {
        "Concrete_Data.csv": {"goals": {"strength": 50, "cement": "min"}, "fixed": {"age": 28}},
        "ENB2012_data.csv": {"goals": {"y1": 15, "y2": "min"}},
    }
    rows = []
    for name, request in requests.items():
        path = data / "tables" / name
        seconds, found = timed(
            lambda p=path, r=request: optnet.run("optimization-analysis", data=p, seed=0, jobs=1, **r)
        )
        for column, goal in found.goals.items():
            value = (found.inputs | found.predicted)[column]
            shown = [value, found.uncertainty.get(column, ""), found.nearest_rows[0].values[column]]
            rows.append([name, column.split("(")[0].strip(), goal, *shown, ", ".join(found.models), seconds])
    return Figures(
        "Published tables",
        "Concrete (Yeh, 1998) at an age of 28 days, and building energy (Tsanas and Xifara, 2012). The true values at "
        "the proposals are unknown.",
        ["table", "column", "goal", "proposal", "± (90%)", "nearest row", "models", "CPU seconds"],
        rows,
    )


def run(data):
    yield from known_functions()
    yield speed()
    yield real_tables(data)
