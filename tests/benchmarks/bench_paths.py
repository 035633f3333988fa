"""The router's choice of paths"""

import numpy as np

import optnet
from optnet_nodes import FlowDeviation
from optnet_nodes.delay import MM1Delay, PriorityDelay

from .harness import Figures, timed, verdict
from .routing_problems import planted_problem, random_problem

PEERS = []
SEEDS = range(30_000, 30_300)
PLANTED_SEEDS = range(40_000, 40_030)


def routed(problem, effort=1, **inputs):
    return timed(lambda: optnet.run(FlowDeviation(effort=effort), problem=problem, seed=0, jobs=1, **inputs))


def local_optima():
    problems, efforts = list(map(random_problem, SEEDS)), (1, 10)
    runs = [[routed(problem, effort) for problem in problems] for effort in efforts]
    found = np.array([[result.objective if result.acceptable() else np.inf for _, result in run] for run in runs])
    restarted = [routed(problem, start=routed(problem, objective="equilibrium")[1])[1] for problem in problems]
    best = np.minimum(found.min(axis=0), [result.objective if result.acceptable() else np.inf for result in restarted])
    rows = [
        [effort, int((above > 1e-4).sum()), f"{above.max():.3%}", np.median([seconds for seconds, _ in run]), target]
        for effort, run, above in zip(efforts, runs, found / best - 1, strict=True)
        for target in [verdict(above.max() <= 1e-4)]
    ]
    return Figures(
        "Local optima at the paper's size",
        f"{len(SEEDS)} new problems. The best known is the best of both efforts and of a start from the equilibrium, "
        "so these counts are the least that an exact solver would find. CPU seconds. Target: every one within 0.01%.",
        ["effort", "more than 0.01% above the best known", "worst", "median seconds", "target"],
        rows,
    )


def limits_on_paths():
    rows = []
    for max_paths in (1, 2):
        for model in (MM1Delay(), PriorityDelay()):
            cases = [planted_problem(seed, 1.02, model, max_paths) for seed in PLANTED_SEEDS]
            runs = [routed(problem, model=model) for problem, planted in cases if planted.acceptable()]
            found = sum(result.acceptable() for _, result in runs)
            rows.append([max_paths, model.name, f"{found} of {len(runs)}", np.median([seconds for seconds, _ in runs])])
    return Figures(
        "Limits on paths",
        "Problems of the paper's size whose bounds are 1.02 times the delays of a known routing. CPU seconds.",
        ["max_paths", "delay model", "routed", "median seconds"],
        rows,
    )


def run(data):
    optnet.run("routing", jobs=1, delay="PriorityQueue")
    yield local_optima()
    yield limits_on_paths()
