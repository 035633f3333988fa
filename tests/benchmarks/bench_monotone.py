"""Monotone regression"""

import importlib.util
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import optnet
from optnet_nodes import MonotoneMLP

from .harness import Figures, timed, verdict

PEERS = ["torch"]
RATES, DELAYS = ["rate_ef", "rate_af1", "rate_af2"], ["delay_ef", "delay_af1", "delay_af2"]
TRAFFIC = {"poisson": "Poisson", "on-off": "On/Off"}
PAPER = {
    ("poisson", "backpropagation"): ([1.10, 6.21, 6.22], 1.95e-3, 10.0),
    ("poisson", "penalty"): ([3.01, 20.01, 14.85], 0.0, 0.0),
    ("on-off", "backpropagation"): ([1.11, 4.70, 3.29], 1.14e-2, 28.8),
    ("on-off", "penalty"): ([9.25, 20.00, 13.98], 9.94e-6, 1.7),
}
MEAN_TARGET = {"poisson": 1.5, "on-off": 3.2}
SEEDS = range(5)


def split(data, traffic):
    table = pd.read_csv(data / "diffserv" / f"{traffic}.csv")
    return table[:1000], table[1000:]


def fit_delays(train, seed, **settings):
    request = {"data": train, "target": DELAYS, "increasing": RATES, "test_fraction": 0}
    return optnet.run(MonotoneMLP(**settings), **request, seed=seed, jobs=1).model


def nmse(predicted, test):
    return 1e3 * ((predicted - test[DELAYS].to_numpy()) ** 2).mean(axis=0) / test[DELAYS].to_numpy().var(axis=0)


def measured(train, test, **settings):
    """Means over the seeds, and the kinds of guarantee that they gave."""
    rows, kinds = [], set()
    for seed in SEEDS:
        seconds, model = timed(lambda seed=seed: fit_delays(train, seed, **settings))
        predicted = model.predict(test)
        slopes = model.derivatives(test) * train[RATES].std().to_numpy() / train[DELAYS].std().to_numpy()[:, None]
        relative = 100 * np.abs(predicted / test[DELAYS].to_numpy() - 1).max()
        falling = 100 * (slopes < 0).any(axis=(1, 2)).mean()
        rows.append([*nmse(predicted, test), relative, (slopes.clip(max=0) ** 2).mean(), falling, seconds])
        kinds.add(model.guarantee.kind)
    frame = pd.DataFrame(rows, columns=[*DELAYS, "relative", "wrong", "falling", "seconds"])
    return frame.mean(), ", ".join(sorted(kinds))


def triple(values):
    return " / ".join(f"{value:.2f}" for value in values)


def delay_accuracy(data):
    rows = []
    for traffic, name in TRAFFIC.items():
        half = np.array(PAPER[traffic, "penalty"][0]) / 2
        for label, settings in (("defaults", {}), ("hidden=10", {"hidden": 10})):
            mean, kinds = measured(*split(data, traffic), **settings)
            errors = mean[DELAYS]
            target = f"each at most {triple(half)}" if settings else f"mean at most {MEAN_TARGET[traffic]}"
            met = (errors <= half).all() if settings else errors.mean() <= MEAN_TARGET[traffic]
            figures = [triple(errors), errors.mean(), mean.relative, mean.falling, kinds, mean.seconds]
            rows.append([name, label, *figures, target, verdict(met and not mean.falling)])
    return Figures(
        "Delay of a DiffServ interface",
        "Trained on rows 1-1000 of `diffserv/` and tested on the other 500; means over 5 seeds. NMSE is x10^-3, for "
        "EF / AF1 / AF2. The test rows are simulated, so their own noise is part of every error.",
        [
            "Traffic",
            "Settings",
            "NMSE",
            "Mean",
            "Worst relative error, %",
            "Decreasing rows, %",
            "Guarantee",
            "Seconds",
            "Target",
            "",
        ],
        rows,
    )


def table_one(data):
    rows = []
    for (traffic, method), (errors, wrong, falling) in PAPER.items():
        start = [TRAFFIC[traffic], method]
        rows.append([*start, "the paper", triple(errors), f"{wrong:.2g}", falling, ""])
        for label, power in (("optnet, raw delays", 1), ("optnet, chosen transform", None)):
            mean, _ = measured(*split(data, traffic), hidden=10, method=method, power=power)
            rows.append([*start, label, triple(mean[DELAYS]), f"{mean.wrong:.2g}", mean.falling, mean.relative])
    return Figures(
        "Table 1 of Mahul and Aussem (2006)",
        "10 hidden units, the penalty at the training points alone, and no proof. The monotonicity error is the mean "
        "square of the Jacobian's negative part, here with loads and delays standardized. The comparison is loose: "
        "the paper states no load range, scaling or sample size, and optnet's network has another activation, "
        "another optimizer and direct arcs from inputs to outputs. Rows and seeds are as above.",
        [
            "Traffic",
            "Learning",
            "Source",
            "NMSE",
            "Monotonicity error",
            "Decreasing rows, %",
            "Worst relative error, %",
        ],
        rows,
    )


def torch_penalty(train, test, seed):
    """The same penalty, transform and residual weights; 4,500 full-batch steps of Adam."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rates, delays = (torch.tensor(train[columns].to_numpy(), dtype=torch.float32) for columns in (RATES, DELAYS))
    warped = -(delays**-0.5)
    x = ((rates - rates.mean(0)) / rates.std(0)).requires_grad_()
    y, emphasis = (warped - warped.mean(0)) / warped.std(0), (delays / delays.mean(0)).sqrt()
    network = torch.nn.Sequential(torch.nn.Linear(3, 10), torch.nn.Tanh(), torch.nn.Linear(10, 3))
    optimizer = torch.optim.Adam(network.parameters())
    for mu, rate in ((0.01, 0.03), (1.0, 0.01), (100.0, 0.003)):
        optimizer.param_groups[0]["lr"] = rate
        for _ in range(1500):
            values = network(x)
            slopes = torch.stack([torch.autograd.grad(column.sum(), x, create_graph=True)[0] for column in values.T])
            loss = (((values - y) * emphasis) ** 2).sum() + mu * ((slopes - 0.001).clamp(max=0) ** 2).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    with torch.no_grad():
        unseen = (torch.tensor(test[RATES].to_numpy(), dtype=torch.float32) - rates.mean(0)) / rates.std(0)
        return ((network(unseen) * warped.std(0) + warped.mean(0)).minimum(warped.amax(0)) ** -2).numpy()


def training_time(data):
    title = "Training time, proof included"
    if importlib.util.find_spec("torch") is None:
        return Figures(title, "Not measured: PyTorch, the peer, is not installed.", ["Peer"], [["absent"]])
    importlib.import_module("torch._dynamo")  # its optimizers import this on first use, which is not training
    rows = []
    for traffic, name in TRAFFIC.items():
        train, test = split(data, traffic)
        runs = [timed(lambda s=seed, a=train, b=test: torch_penalty(a, b, s)) for seed in range(2)]
        seconds, error = np.mean([[seconds, nmse(predicted, test).mean()] for seconds, predicted in runs], axis=0)
        own, _ = measured(train, test, hidden=10)
        ratio = seconds / own.seconds
        rows.append([name, seconds, error, own.seconds, own[DELAYS].mean(), ratio, "at least 5", verdict(ratio >= 5)])
    return Figures(
        title,
        "10 hidden units on both sides. PyTorch takes 4,500 full-batch steps of Adam under the same penalty, is given "
        "the transform that optnet has to choose, and proves nothing. Its time is proportional to that number of "
        "steps, so read it with its error.",
        ["Traffic", "PyTorch, s", "Its mean NMSE", "optnet, s", "Its mean NMSE", "Times faster", "Target", ""],
        rows,
    )


def auto_mpg(data):
    table = pd.read_csv(data / "tables" / "auto-mpg.csv", na_values="?").drop(columns="car name").dropna()
    falling = ["displacement", "horsepower", "weight"]
    errors = []
    for seed in range(30):
        train = table.sample(frac=0.8, random_state=seed)
        test = table.drop(train.index)
        peer = HistGradientBoostingRegressor(monotonic_cst=dict.fromkeys(falling, -1), random_state=seed)
        peer.fit(train.drop(columns="mpg"), train.mpg)
        request = {"data": train, "target": "mpg", "decreasing": falling, "test_fraction": 0}
        model = optnet.run("monotone-regression", **request, seed=seed, jobs=1).model
        errors.append([np.mean((fit.predict(test.drop(columns="mpg")) - test.mpg) ** 2) for fit in (peer, model)])
    theirs, ours = np.mean(errors, axis=0)
    lower = 100 * (1 - ours / theirs)
    return Figures(
        "Auto MPG",
        "Test MSE over the same 30 splits, 80/20, of the 392 complete rows; mpg falls with displacement, horsepower "
        "and weight. Both sides use their defaults. "
        "optnet's were chosen partly on other splits of these rows, which flatters it somewhat.",
        ["HistGradientBoosting with `monotonic_cst`", "monotone-regression", "Lower by, %", "Target", ""],
        [[theirs, ours, lower, "at least 8", verdict(lower >= 8)]],
    )


def large_fit(rows):
    """Runs in a process of its own, so that the peak of memory is this fit's."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows + 10_000, 50))
    ridges = np.tanh(x @ np.abs(rng.standard_normal((50, 12))) * (rng.random(12) / 3) + rng.standard_normal(12))
    truth = ridges.sum(axis=1) + np.sin(2 * x[:, -1]) + x[:, -2] * x[:, -3]
    table = pd.DataFrame(x).add_prefix("x").assign(y=truth + 0.5 * rng.standard_normal(len(x)))
    request = {"target": "y", "increasing": list(table.columns[:10]), "test_fraction": 0}
    optnet.run("monotone-regression", data=table[:20], **request, seed=0, jobs=1)
    seconds, result = timed(lambda: optnet.run("monotone-regression", data=table[:rows], **request, seed=0, jobs=1))
    explained = 1 - np.mean((result.model.predict(table[rows:]) - truth[rows:]) ** 2) / truth.var()
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, explained


def scale():
    rows = []
    for count in (25_000, 100_000, 200_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, megabytes, explained = pool.submit(large_fit, count).result()
        per_row = 1e6 * seconds / count
        linear = not rows or per_row <= 1.25 * rows[0][2]
        rows.append([f"{count:,}", seconds, per_row, megabytes, explained, verdict(linear and megabytes < 1024)])
    return Figures(
        "Long tables",
        "50 generated inputs, 10 of them increasing; defaults. The target is time linear in the rows, and under 1 GB "
        "for the whole process. R² is against the noiseless function, on 10,000 new rows.",
        ["Rows", "Seconds", "Microseconds per row", "Peak memory, MB", "R²", ""],
        rows,
    )


def run(data):
    fit_delays(split(data, "poisson")[0][:50], 0, hidden=2)
    yield delay_accuracy(data)
    yield table_one(data)
    yield training_time(data)
    yield auto_mpg(data)
    yield scale()
