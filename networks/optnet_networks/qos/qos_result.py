"""What `qos-routing` answers."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from optnet import Chart, Facts, FloatArray, Grid, Message, Section
from optnet.message import plain
from optnet.result import Block
from optnet_nodes.delay import LearnedDelay
from optnet_nodes.queueing import Replay
from optnet_nodes.routing import RoutingResult
from optnet_nodes.routing.audit import and_others, audited
from optnet_nodes.routing.contract import Blame, Objective
from optnet_nodes.topologies.problem import RoutingProblem

from .closed_loop import Refined, Round, worst_ratio
from .delay_result import DelayModelResult
from .replay_selection import Trial, broken_bounds

_PLOTTED_PATHS = 1500


class Comparison(Message):
    """One way of routing: the load that it makes, and the bounds that it breaks in replay."""

    routing: str
    objective: float | None
    """None if a link is overloaded."""
    peak_utilization: float
    broken_bounds: int
    """The demands with a path whose whole interval lies above its bound."""
    worst_ratio: float
    """The highest simulated delay as a share of its bound."""

    @classmethod
    def of(cls, name: str, routed: RoutingResult, replay: Replay) -> Self:
        return cls(
            routing=name,
            objective=routed.objective,
            peak_utilization=(routed.link_load_mbps.sum(axis=1) / routed.problem.links.capacity_mbps).max(),
            broken_bounds=broken_bounds(replay),
            worst_ratio=worst_ratio(replay),
        )


class QosRoutingResult(RoutingResult):
    """A routing whose delays are simulated. It is `feasible` if a last, independent replay confirmed every bound."""

    confidence: float | None = None
    """A routing that breaks a bound is called feasible with at most one minus this chance."""
    models: tuple[Trial, ...] = ()
    """The delay models, best first, and how each one's routing fared before any correction."""
    comparison: tuple[Comparison, ...] = ()
    """ECMP, M/M/1 routing and this one."""
    rounds: tuple[Round, ...] = ()
    """The routings that were replayed on the way."""
    model: LearnedDelay | None = None
    """The best learned model, without corrections."""
    learning: DelayModelResult | None = Field(default=None, exclude=True)
    replay: Replay | None = Field(default=None, exclude=True)
    predicted_ms: FloatArray | None = Field(default=None, exclude=True)

    def path_columns(self) -> dict[str, list[Any]]:
        if self.replay is None:
            return super().path_columns()
        return super().path_columns() | {
            "simulated_delay_ms": plain(self.replay.delay_ms),
            "simulated_low_ms": plain(self.replay.low_ms),
            "simulated_high_ms": plain(self.replay.high_ms),
            "predicted_delay_ms": plain(self.predicted_ms),
            "measured": plain(self.replay.measured),
        }

    def summary(self) -> Sequence[Block]:
        facts, *rest = super().summary()
        if self.replay is None or not isinstance(facts, Facts):
            return [facts, *rest]
        run = self.replay.extent()
        if self.status == "feasible":
            bounds = f"all confirmed at {100 * (self.confidence or 0):g}% confidence by a fresh replay of {run}"
        else:
            bounds = f"{self.replay.broken.sum()} paths broke theirs, and {self.replay.confirmed.sum()} of "
            bounds += f"{len(self.replay.delay_ms)} met them, in a replay of {run}"
        return [Facts({**facts.values, "bounds": bounds}), self._comparison(), self._models(), *rest]

    def sections(self) -> Sequence[Section]:
        if self.replay is None or self.predicted_ms is None:
            return super().sections()
        blocks: list[Block] = [*self._against_bounds(self.replay, self.predicted_ms), self._broken_chart()]
        rounds = [
            [
                number,
                each.objective,
                _ratio(each.worst_ratio),
                each.packets,
                "confirm" if each.confirming else "correct",
            ]
            for number, each in enumerate(self.rounds, 1)
        ]
        blocks.append(Grid(["round", self.objective_name, "worst delay / bound", "packets", "to"], rounds, "Rounds"))
        found = [Section("Replay", blocks), *super().sections()]
        if self.learning:
            found += [Section("The learned model", self.learning.summary()), *self.learning.sections()]
        return found

    def tables(self) -> Mapping[str, Grid]:
        tables = {**super().tables(), **(self.learning.tables() if self.learning else {})}
        for name, rows in {"comparison": self.comparison, "models": self.models}.items():
            if records := [row.to_json() for row in rows]:
                tables[name] = Grid(list(records[0]), [list(record.values()) for record in records])
        return tables

    def _comparison(self) -> Grid:
        rows = [
            [
                each.routing,
                "overloaded" if each.objective is None else f"{each.objective:.5g}",
                f"{each.peak_utilization:.1%}",
                each.broken_bounds,
                _ratio(each.worst_ratio),
            ]
            for each in self.comparison
        ]
        header = ["routing", self.objective_name, "peak load", "bounds broken", "worst delay / bound"]
        return Grid(header, rows, "In replay")

    def _models(self) -> Grid:
        rows = []
        for trial in self.models:
            outcome = f"cannot route: {trial.reason}"
            if trial.replay:
                outcome = f"off by {trial.typical_factor:.2f}x; bounds broken: {trial.broken_bounds}"
            rows.append([trial.name + (" (chosen)" if trial.chosen else ""), outcome])
        return Grid(["model", "its routing in replay"], rows, "Delay models, before correction")

    def _against_bounds(self, replay: Replay, predicted: FloatArray) -> list[Chart]:
        paths = np.flatnonzero(np.isfinite(replay.bound_ms) & np.isfinite(replay.delay_ms) & (replay.delay_ms > 0))
        if not len(paths):
            return []
        paths = paths[np.argsort(-replay.delay_ms[paths] / replay.bound_ms[paths])[:_PLOTTED_PATHS]]
        bound, delay = replay.bound_ms[paths], replay.delay_ms[paths]
        limits = {
            "array": (replay.high_ms[paths] - delay) / bound,
            "arrayminus": (delay - replay.low_ms[paths]) / bound,
        }
        points = {
            "x": predicted[paths] / bound,
            "y": delay / bound,
            "error_y": {"type": "data", "symmetric": False, "thickness": 1, "width": 0, **limits},
            "text": [self.problem.demand_name(demand) for demand in self.routing.demand[paths]],
            "mode": "markers",
            "name": "paths",
        }
        top = 1.05 * max((predicted[paths] / bound).max(), 1)
        lines = [
            {"x": [0, top], "y": heights, "mode": "lines", "name": name, "line": {"dash": dash, "color": "gray"}}
            for name, heights, dash in [("bound", [1, 1], "dash"), ("as predicted", [0, top], "dot")]
        ]
        title = "Delay against bound, predicted and simulated"
        return [Chart(title, [points, *lines], "predicted delay / bound", "simulated delay / bound")]

    def _broken_chart(self) -> Chart:
        names = [f"{each.routing} (peak load {each.peak_utilization:.0%})" for each in self.comparison]
        broken = [each.broken_bounds for each in self.comparison]
        trace = {"type": "bar", "x": names, "y": broken, "text": broken, "textposition": "outside", "cliponaxis": False}
        return Chart("Bounds broken in replay", [trace], "", f"of {len(self.problem.demands.source):,} demands")


def _ratio(ratio: float) -> str:
    return "unbounded" if ratio == np.inf else f"{ratio:.2f}" if ratio else "no bounds"


def concluded(problem: RoutingProblem, objective: Objective, refined: Refined, **found: Any) -> QosRoutingResult:
    """The result of a closed loop, with the model's delays replaced by the simulated ones."""
    replay = refined.replay
    predicted = audited(problem, replay.routing, refined.model, objective)
    simulated = replay.link_delay_ms + problem.links.propagation_ms[:, None]
    excess = np.nan_to_num(replay.delay_ms - replay.bound_ms, nan=0.0, posinf=np.inf)
    learned = [trial.model for trial in found["models"] if isinstance(trial.model, LearnedDelay)]
    model = learned[0].replace(sharing={}) if learned else None
    name = "learned" if found["models"][0].model in learned else "corrected"
    outcome = {
        "status": "feasible" if refined.confirmed else "not-found",
        "blame": None if refined.confirmed else _blame(problem, replay),
        "max_violation_ms": excess.max(initial=0.0),
        "violating_paths": int((excess > 0).sum()),
        "iterations": refined.iterations,
        "path_delay_ms": replay.delay_ms,
        "link_delay_ms": np.where(np.isnan(simulated), predicted.link_delay_ms, simulated),
        "comparison": (*found["comparison"], Comparison.of(name, predicted, replay)),
    }
    return QosRoutingResult(
        **predicted.field_values() | found | outcome,
        confidence=refined.confidence,
        rounds=refined.rounds,
        model=model,
        replay=replay,
        predicted_ms=predicted.path_delay_ms,
    )


def _blame(problem: RoutingProblem, replay: Replay) -> Blame:
    routing = replay.routing
    doubtful = np.flatnonzero(~replay.confirmed)
    if not len(doubtful):
        return Blame(cause="delay", message="the run ended before a fresh replay could confirm this routing")
    doubtful = doubtful[np.argsort(-replay.delay_ms[doubtful] / replay.bound_ms[doubtful], kind="stable")]
    worst, demands = doubtful[0], np.array(list(dict.fromkeys(routing.demand[doubtful].tolist())))
    verdict = "over" if replay.broken[worst] else "which the replay is too short to tell from"
    message = (
        f"demand {demands[0]} ({problem.demand_name(demands[0])}) has a path of {replay.delay_ms[worst]:.4g} ms "
        f"in replay, {verdict} its bound of {replay.bound_ms[worst]:.4g} ms{and_others(demands)}"
    )
    crossed = np.unique(routing.links[np.repeat(~replay.confirmed, routing.hops)])
    slowest = crossed[np.argsort(-np.nan_to_num(replay.link_delay_ms[crossed]).max(axis=1), kind="stable")]
    return Blame(cause="delay", message=message, demands=demands.tolist(), links=slowest.tolist())
