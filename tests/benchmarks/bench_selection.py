"""Feature selection against abess, DEAP and the elastic net"""

import os
import random
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import optnet
from optnet_nodes import RegressionProblem
from optnet_nodes.regression.preparation import prepare

from .harness import Figures, timed, verdict
from .regression_problems import TABLES, Synthetic, published

PEERS = ["abess", "deap", "scikit-learn", "pandas"]
PROBLEMS = {
    "500 x 100": ({}, 150, None),
    "500 x 500, AR(0.8)": ({"features": 500, "correlation": 0.8}, 50, None),
    "10,000 x 1,000": ({"rows": 10_000, "features": 1000}, 8, range(31)),
}
"""Each problem's arguments, number of seeds, and the sizes that abess tries."""
ABESS_SCRIPT = """import pandas, abess
table = pandas.read_csv("table.csv")
print(table.columns[:-1][abess.LinearRegression().fit(table.drop(columns="y"), table.y).coef_ != 0])"""
LARGE_SCRIPT = """import resource, sys, time, numpy, optnet, optnet_nodes
rng = numpy.random.default_rng(0)
def table(rows, columns):
    values = rng.standard_normal((rows, columns + 1))
    values[:, -1] += values[:, :15] @ rng.uniform(0, 1, 15)
    return values
optnet.run(sys.argv[1], data=table(100, 20), target="column21", jobs=1)
values = table(int(sys.argv[2]), 1000)
start = time.process_time()
optnet.run(sys.argv[1], data=values, target="column1001", seed=0, jobs=1)
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / values.nbytes)"""


def run(data):
    warnings.simplefilter("ignore")
    yield against_abess()
    yield against_deap()
    yield the_papers_comparison()
    yield published_tables(data)
    yield large_tables()
    yield from_the_shell()


def select(network, problem, seed, **changes):
    return optnet.run(network, data=problem.train, target="y", test_fraction=0, seed=seed, jobs=1, **changes)


def by_optnet(problem, seed, network="feature-selection", **changes):
    seconds, result = timed(partial(select, network, problem, seed, **changes))
    error = problem.mae(result.model.predict(problem.test)) / problem.oracle_mae()
    return seconds, error, len(set(result.features) - set(problem.true))


def by_abess(problem, folds, sizes):
    import abess

    x, y = np.ascontiguousarray(problem.train.to_numpy()[:, :-1]), problem.train.y.to_numpy()
    seconds, model = timed(partial(abess.LinearRegression(cv=folds, support_size=sizes).fit, x, y))
    error = problem.mae(model.predict(problem.test.to_numpy()[:, :-1])) / problem.oracle_mae()
    return seconds, error, len(set(problem.train.columns[:-1][model.coef_ != 0]) - set(problem.true))


def against_abess():
    rows = []
    for name, (arguments, seeds, sizes) in PROBLEMS.items():
        runs = []
        for seed in [0, *range(seeds)]:  # the first warms up
            problem = Synthetic.draw(seed, **arguments)
            peers = [by_abess(problem, folds, sizes) for folds in (5, 1)]
            runs.append([*peers, by_optnet(problem, seed), by_optnet(problem, seed, selector="Stepwise")])
        tuned, plain, default, stepwise = np.mean(runs[1:], axis=0)
        for label, peer in ("abess, cv=5", tuned), ("abess", plain):
            rows.append([name, label, peer[0] * 1000, f"{peer[1]:.4f}", peer[2], "", "", ""])
        for label, own, peer, ratio, bound in [
            ("optnet, default", default, tuned, 2, tuned[1]),
            ("optnet, selector=Stepwise", stepwise, plain, 5, min(tuned[1], plain[1])),
        ]:
            speedup = peer[0] / own[0]
            targets = [f"{speedup:.1f}x (target {ratio}x)", verdict(speedup >= ratio), verdict(own[1] <= bound + 1e-12)]
            rows.append([name, label, own[0] * 1000, f"{own[1]:.4f}", own[2], *targets])
    return Figures(
        "Against abess",
        "Normal features, 15 of them true with weights from U(0, 10), noise 20% of the variance, 500 more rows to "
        "test on. Means over 150, 50 and 8 seeds; on the largest abess is capped at 30 features. The oracle "
        "is least squares on the true features. optnet's time is a whole `optnet.run` from a data frame. The default "
        "is held to abess with cv=5; Stepwise to plain abess's time and to the lower of the two errors.",
        ["Problem", "Method", "ms", "Test MAE / oracle's", "False features", "Faster by", "Speed", "Error"],
        rows,
    )


def deap_rate(problem):
    from deap import algorithms, base, tools
    from sklearn.linear_model import LinearRegression

    x, y = problem.train.to_numpy()[:, :-1], problem.train.y.to_numpy()

    class Fitness(base.Fitness):
        weights = (-1,)

    class Mask(list):
        def __init__(self, bits):
            super().__init__(bits)
            self.fitness = Fitness()

    def evaluate(mask):
        chosen = x[:, np.array(mask, bool)]
        predicted = LinearRegression().fit(chosen[:250], y[:250]).predict(chosen[250:])
        return (np.abs(predicted - y[250:]).mean() + 0.08 * sum(mask),)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.01)
    toolbox.register("select", tools.selTournament, tournsize=2)
    random.seed(0)
    population = [Mask(random.random() < 0.25 for _ in range(100)) for _ in range(100)]
    seconds, (_, log) = timed(lambda: algorithms.eaSimple(population, toolbox, 0.9, 0.25, 40, verbose=False))
    return sum(log.select("nevals")) / seconds


def against_deap():
    problems = [Synthetic.draw(seed) for seed in range(20)]
    select("feature-selection-classic", problems[0], 0)
    seconds, results = timed(lambda: [select("feature-selection-classic", one, 0) for one in problems])
    own, peer = sum(result.evaluations for result in results) / seconds, deap_rate(problems[0])
    return Figures(
        "Subsets per second",
        "The classic network on the 500 x 100 problem, 20 seeds, counting only subsets really fitted. Both sides "
        "start from subsets of about 25 features, fit on 250 rows and take the MAE on 250 others. The paper's "
        "implementation managed about 200 a second on its own hardware.",
        ["DEAP with scikit-learn", "optnet", "Ratio", "Target 100x"],
        [[peer, own, own / peer, verdict(own >= 100 * peer)]],
    )


def the_papers_comparison():
    problem = Synthetic.draw(0)

    def figures(results):
        errors = [problem.mae(result.model.predict(problem.test)) for result in results]
        true = [len(set(result.features) & set(problem.true)) for result in results]
        sizes, evaluations = [len(result.features) for result in results], [result.evaluations for result in results]
        return [np.mean(errors), np.mean(errors) / problem.oracle_mae(), *np.mean([sizes, true, evaluations], axis=1)]

    rows = [["The 15 true features", problem.oracle_mae(), 1, 15, 15, 1, "8.189", 1, 15, 15, 1]]
    for label, network, runs, paper in [
        ("OLS on all features", "OLS", 1, [10.634, 100, 15, 1]),
        ("Elastic net", "ElasticNet", 1, [8.369, 50, 5, "not given"]),
        ("feature-selection-classic", "feature-selection-classic", 50, [8.216, 14, 14, "12,414"]),
    ]:
        results = [select(network, problem, seed) for seed in range(runs)]
        rows.append([label, *figures(results), str(paper[0]), paper[0] / 8.189, *paper[1:]])
    columns = ["Test MAE", "/ oracle's", "Features", "True", "Fits"]
    return Figures(
        "The paper's comparison",
        "One draw of the 500 x 100 problem, and 50 runs of the network on it, beside Section 3 of Kommenda et al. "
        "(2018). The paper's data and the sizes of its partitions are not published, so compare the ratios.",
        ["Method", *columns, *(f"Paper: {column}" for column in columns)],
        rows,
    )


def published_tables(data):
    import abess
    from sklearn.linear_model import ElasticNetCV

    rows, ratios = [], []
    for name in TABLES:
        table, target, exclude = published(data, name)
        splits = {"AmesHousing.txt": 2, "communities.data": 5}.get(name, 20)
        sizes = range(0, 121, 10) if name == "AmesHousing.txt" else None
        peers = [partial(abess.LinearRegression, cv=folds, support_size=sizes) for folds in (5, 1)] + [ElasticNetCV]
        runs = []
        for seed in range(splits):
            problem = RegressionProblem(data=table, target=target, exclude=exclude, split_seed=seed)
            seconds, result = timed(partial(optnet.run, "feature-selection", problem, seed=seed, jobs=1))
            training, test = prepare(problem)[:2]
            fits = [timed(partial(peer().fit, training.x, training.y[:, 0])) for peer in peers]
            x, y = training.encoding.encode(*test), result.holdout.measured[:, 0]
            errors = [np.abs(model.predict(x) - y).mean() for _, model in fits]
            runs.append([result.test_mae, *errors, seconds, fits[0][0]])
        means = np.mean(runs, axis=0)
        ratios.append(means[:4] / means[1])
        rows.append([name, splits, *means, ""])
    mean = np.exp(np.log(ratios).mean(axis=0))
    rows.append(["Geometric mean, over abess cv=5", "", *mean, "", "", verdict(mean[0] <= mean[1:3].min())])
    return Figures(
        "Published tables",
        "Mean test MAE over identical 80/20 splits that keep repeated rows together. The peers get optnet's encoded "
        "training rows. On Ames abess tries every tenth size up to 120, since its default takes minutes. optnet's "
        "time includes the encoding, the test, the untuned model and the refit.",
        ["Table", "Splits", "optnet", "abess, cv=5", "abess", "ElasticNetCV", "optnet, s", "abess cv=5, s", "Target"],
        rows,
    )


def large_tables():
    rows = []
    for network in "OLS", "feature-selection":
        (small, _), (large, memory) = (
            map(float, subprocess.check_output([sys.executable, "-c", LARGE_SCRIPT, network, str(count)]).split())
            for count in (50_000, 100_000)
        )
        rows.append([network, small, large, verdict(large < 2.3 * small), memory, verdict(memory < 3)])
    return Figures(
        "100,000 x 1,000",
        "A whole run with the default test and refit. Memory is the process's peak, the table and Python included.",
        ["Network", "50,000 rows, s", "100,000 rows, s", "Linear", "Peak memory / table", "Under 3x"],
        rows,
    )


def from_the_shell():
    def children_seconds():
        return sum(os.times()[2:4])

    network = [Path(sys.executable).with_name("optnet"), "run", "feature-selection", "data=table.csv", "target=y"]
    with tempfile.TemporaryDirectory() as folder:
        Synthetic.draw(0, rows=1000).train.to_csv(Path(folder, "table.csv"), index=False)
        peer, own = (
            timed(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True), 5, children_seconds)[0]
            for command in ([sys.executable, "-c", ABESS_SCRIPT], network)
        )
    return Figures(
        "From the shell",
        "`optnet run feature-selection` on a 1000 x 100 CSV file, with its run folder and report, against a "
        "three-line script of pandas and plain abess. Median CPU seconds of five runs.",
        ["pandas and abess", "optnet", "Target: not slower"],
        [[peer, own, verdict(own <= peer)]],
    )
