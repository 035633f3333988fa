"""Inputs of three sizes for every library network, written as the files that a user would have."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Workload:
    """`inputs(size, folder)` gives the request. `peer` names a function of `ways` that does the same job."""

    unit: str
    sizes: tuple[int, int, int]
    inputs: Callable
    peer: str = ""
    estimator: bool = False


def signal(x, curved):
    return x[:, :5] @ [2, 3, 4, 10, 5] + (10 * np.sin(np.pi * x[:, 0] * x[:, 1]) if curved else 0)


def table(columns, curved, **request):
    def inputs(rows, folder):
        rng = np.random.default_rng(rows)
        x = rng.random((rows, columns))
        header = ",".join([*(f"x{column}" for column in range(columns)), "y"])
        np.savetxt(
            folder / "data.csv",
            np.c_[x, signal(x, curved) + rng.normal(size=rows)],
            "%.6g",
            ",",
            header=header,
            comments="",
        )
        return {"data": str(folder / "data.csv"), **(request or {"target": "y"})}

    return inputs


def backbone(kind, nodes=None):
    def inputs(count, folder):
        import optnet

        from .bench_qos import new_problem
        from .routing_problems import random_problem

        places = nodes or 4 + round(1.4 * count**0.5)
        size = {"nodes": places, "edges": (6 if nodes else 2) * places, "demands": count}
        slack = 1.05 if kind == "tight" else 1.5
        problem = new_problem(900, **size)[0] if kind == "bursty" else random_problem(900, slack=slack, **size)
        links, demands = problem.links, problem.demands
        native = {
            "traffic": problem.traffic.to_json() if kind == "bursty" else {"model": "poisson"},
            "links": _entries(source=links.source, target=links.target, capacity_mbps=links.capacity_mbps),
            "demands": _entries(
                source=demands.source,
                target=demands.target,
                rate_mbps=demands.rate_mbps,
                max_delay_ms=demands.max_delay_ms,
                **{"class": np.array(problem.classes)[demands.service_class]},
            ),
        }
        (folder / "problem.json").write_text(json.dumps(native))
        request = {"problem": str(folder / "problem.json")}
        if kind == "routed":
            optnet.run("routing", out=folder / "routed", **request)
            request |= {"paths": str(folder / "routed"), "packets": 100_000 * count}
        return request

    return inputs


def _entries(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]


def customers(count, folder):
    x, y, profit, weight = np.random.default_rng(count).uniform(1, [[100], [100], [40], [10]], (4, count))
    listed = _entries(x=x, y=y, profit=profit, weight=weight)
    (folder / "tour.json").write_text(
        json.dumps({"capacity": 3 * count, "depot": {"x": 50, "y": 50}, "customers": listed})
    )
    return {"problem": str(folder / "tour.json")}


RISING = {"target": "y", "increasing": ["x2", "x3", "x4"]}
WORKLOADS = {
    "feature-selection": Workload("rows x 100", (200, 1000, 10_000), table(100, False), "abess", True),
    "feature-selection-classic": Workload("rows x 100", (200, 1000, 10_000), table(100, False), "abess", True),
    "forest-tuning": Workload("rows x 8", (100, 500, 5000), table(8, True), "optuna", True),
    "model-selection": Workload("rows x 8", (100, 500, 5000), table(8, True), "scikit_learn", True),
    "monotone-regression": Workload("rows x 8", (100, 1000, 10_000), table(8, True, **RISING), "boosting", True),
    "optimization-analysis": Workload(
        "rows x 9", (100, 400, 4000), table(9, True, goals={"y": 20}), "gaussian_process"
    ),
    "delay-model": Workload("loads", (60, 300, 3000), lambda count, _: {"orchestrator.samples": count}),
    "routing": Workload("demands", (20, 100, 1000), backbone("tight"), "ipopt"),
    "qos-routing": Workload("demands", (6, 20, 200), backbone("bursty")),
    "capacity-planning": Workload("demands", (6, 20, 200), backbone("loose")),
    "profitable-tour": Workload("customers", (15, 50, 500), customers, "pyvrp"),
    "interface-simulation": Workload(
        "packets", (10**6, 10**7, 10**8), lambda count, _: {"rates_mbps": [20, 30, 20], "packets": count}, "simpy"
    ),
    "network-simulation": Workload("demands", (6, 20, 200), backbone("routed"), "simpy"),
}
