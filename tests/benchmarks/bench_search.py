"""Search nodes and the profitable tour"""

import random
import statistics
from functools import partial

import numpy as np
import psutil
from deap import algorithms, base, tools
from scipy.optimize import differential_evolution

import optnet
from optnet_nodes.search import CMAES, NSGA2, OSGA, BinarySpace, Exhaustive, RandomSearch, Stepwise
from optnet_nodes.search.deap_bridge import Individual
from tests.benchmarks.harness import Figures, timed, verdict
from tests.networks.tour.exact import optimum, random_problem
from tests.nodes.search.problems import cube, rosenbrock, sphere

PEERS = ["deap", "scipy"]
WEIGHTS = np.random.default_rng(0).normal(size=100)


def run(data):
    yield cost_per_candidate()
    yield memory()
    yield quality()
    yield tours()


def one_objective(bits):
    return bits @ WEIGHTS


def two_objectives(bits):
    return np.stack((bits @ WEIGHTS, bits.sum(axis=-1)), axis=-1)


def deap_search(function, objectives, seed):
    """DEAP's own loop, with 100 members and the cheapest clone that works. Gives the evaluations."""
    random.seed(seed)
    fitness = type("Minimised", (base.Fitness,), {"weights": (-1.0,) * objectives})

    def member(bits):
        made = Individual(bits)
        made.fitness = fitness()
        return made

    def clone(original):
        copy = member(original)
        copy.fitness.wvalues = original.fitness.wvalues
        return copy

    toolbox = base.Toolbox()
    toolbox.register("clone", clone)
    toolbox.register("evaluate", lambda bits: np.atleast_1d(function(np.array(bits))).tolist())
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.01)
    population = [member(random.choices((0, 1), k=100)) for _ in range(100)]
    if objectives == 1:
        toolbox.register("select", tools.selTournament, tournsize=2)
        _, log = algorithms.eaSimple(population, toolbox, 0.9, 0.25, 50, verbose=False)
    else:
        toolbox.register("select", tools.selNSGA2, nd="log")
        _, log = algorithms.eaMuPlusLambda(population, toolbox, 100, 100, 0.6, 0.4, 50, verbose=False)
    return sum(log.select("nevals"))


def optnet_search(node, function, seed):
    return node.minimize(function, BinarySpace(size=100), vectorized=True, seed=seed, jobs=1).evaluations


def microseconds_each(search, seeds):
    search(0)
    seconds, evaluations = timed(lambda: sum(map(search, range(seeds))))
    return 1e6 * seconds / evaluations


def cost_per_candidate():
    rows = []
    for node, function, objectives in ((OSGA(), one_objective, 1), (NSGA2(max_generations=50), two_objectives, 2)):
        own = microseconds_each(partial(optnet_search, node, function), 20)
        peer = microseconds_each(partial(deap_search, function, objectives), 3)
        rows.append([type(node).__name__, own, peer, peer / own, "2", verdict(peer / own >= 2)])
    for node in (Stepwise(), RandomSearch(), Exhaustive(budget={"evaluations": 100_000})):
        own = microseconds_each(partial(optnet_search, node, one_objective), 10)
        rows.append([type(node).__name__, own, "", "", "", ""])
    return Figures(
        "Cost per candidate",
        "CPU microseconds of a whole run per candidate evaluated, on a weighted sum of 100 bits. optnet scores a batch "
        "in one call and counts only distinct candidates. DEAP (`eaSimple`, and `eaMuPlusLambda` with `selNSGA2`) "
        "scores them one by one and counts repeats too.",
        ["Node", "optnet", "DEAP", "Ratio", "Target", ""],
        rows,
    )


def memory():
    process, rng = psutil.Process(), np.random.default_rng(0)
    peaks, count = [0] * 10, 0

    def ever_better(rows):
        nonlocal count
        peaks[count // 10**6] = max(peaks[count // 10**6], process.memory_info().rss - before)
        count += len(rows)
        drift = rng.random(len(rows)) - count
        return np.column_stack((drift, -drift))

    node = OSGA(population_size=1000, mutation_probability=1, max_generations=10**6, budget={"evaluations": 10**7})
    before = process.memory_info().rss
    result = node.minimize(ever_better, BinarySpace(size=200), vectorized=True, seed=0, jobs=1)
    early, late = max(peaks[:5]) / 2**20, max(peaks[5:]) / 2**20
    kept = len(result.history.best), len(result.front.scores)
    return Figures(
        "Memory over 10 million evaluations",
        "The highest resident memory above that at the start, in MiB, for OSGA on 200 bits. Every batch improves the "
        "score and the Pareto front, which is the worst case for the history and the front.",
        ["Evaluations", "First half", "Second half", "History points", "Front points", "Target", ""],
        [[f"{result.evaluations:,}", early, late, *kept, "under 5% more", verdict(late < 1.05 * early)]],
    )


def rastrigin(rows):
    return ((rows - 0.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (rows - 0.3))).sum(axis=1)


def quality():
    def with_node(kind, function, seed):
        node = kind(budget={"evaluations": 30_000})
        return node.minimize(function, cube(10, 5), vectorized=True, seed=seed, jobs=1).score

    def with_scipy(function, seed):
        options = {"maxiter": 199, "tol": 0, "polish": False, "vectorized": True, "updating": "deferred", "seed": seed}
        return differential_evolution(lambda columns: function(columns.T), [(-5, 5)] * 10, **options).fun

    methods = {kind.__name__: partial(with_node, kind) for kind in (OSGA, CMAES, Stepwise, NSGA2, RandomSearch)}
    rows = []
    for name, method in (methods | {"SciPy's differential evolution": with_scipy}).items():
        method(sphere, 0)
        runs = [[timed(partial(method, f, seed)) for seed in range(20)] for f in (sphere, rosenbrock, rastrigin)]
        scores = [float(statistics.median(score for _, score in each)) for each in runs]
        rows.append([name, *scores, statistics.mean(seconds for each in runs for seconds, _ in each)])
    return Figures(
        "Real functions",
        "The median best value over 20 seeds in 10 dimensions, from -5 to 5, with default settings and at most 30,000 "
        "evaluations. Each minimum is 0.",
        ["Method", "Sphere", "Rosenbrock", "Rastrigin", "CPU seconds per run"],
        rows,
    )


def _tour_gaps(problems, best, settings):
    solve = partial(optnet.run, "profitable-tour", seed=0, jobs=1, **settings)
    runs = [timed(partial(solve, problem=problem)) for problem in problems]
    gaps = (100 * (best - [result.profit for _, result in runs]) / best.clip(1e-9)).round(6) + 0.0
    return gaps, statistics.mean(seconds for seconds, _ in runs)


def tours():
    optnet.run("profitable-tour", seed=0, jobs=1)
    rows = []
    for customers, asymmetric in ((10, False), (16, False), (10, True), (16, True)):
        problems = [random_problem(customers, 1000 + seed, asymmetric) for seed in range(20)]
        best = np.array([optimum(problem) for problem in problems])
        gaps, seconds = _tour_gaps(problems, best, {})
        unpolished, _ = _tour_gaps(problems, best, {"orchestrator.polishing_moves": 0})
        kind = "random, one-way" if asymmetric else "straight lines"
        optimal = [f"{np.sum(each == 0)} of 20" for each in (gaps, unpolished)]
        rows.append([customers, kind, optimal[0], float(gaps.max()), seconds, optimal[1]])
    for customers in (50, 200, 2000):
        problem = random_problem(customers, 1000)
        seconds, _ = timed(partial(optnet.run, "profitable-tour", problem=problem, seed=0, jobs=1))
        rows.append([customers, "straight lines", "not known", "", seconds, ""])
    return Figures(
        "Profitable tour",
        "Random problems against their optimum, found by dynamic programming over all subsets.",
        ["Customers", "Distances", "Optimal", "Largest gap, %", "CPU seconds per run", "Optimal without polishing"],
        rows,
    )
