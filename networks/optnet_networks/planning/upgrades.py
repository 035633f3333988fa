"""The cheapest upgrades, by implicit hitting sets.

More capacity never makes a problem harder. So a set of upgrades that fails is enlarged until any further one would
succeed, and every answer must include one of those further ones: they are a *need*. The cheapest set that meets all
needs so far is tried next, and the first that succeeds is the cheapest of all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

import optnet
from optnet import FloatArray
from optnet_nodes.routing import RoutingResult
from optnet_nodes.routing.contract import Status

from .needs import Need, cheapest_meeting, likeliest_cheaper
from .result import Upgrades, cause_of
from .scenarios import Upgrade, upgraded
from .sweeps import Prober, UpgradeSweep

_FAILING: tuple[Status, ...] = ("infeasible", "not-found")


@dataclass
class UpgradeSearch:
    """Sets of upgrades are lists of positions in `offers`."""

    prober: Prober
    unchanged: RoutingResult
    offers: Sequence[Upgrade]

    def cheapest(self, max_routings: int, second_opinions: int) -> tuple[Upgrades, RoutingResult]:
        """The plan, and its routing."""
        if self.unchanged.status == "feasible":
            return self._plan([], self.unchanged, "proved", 0.0)
        limit, everything = self.prober.routings + max_routings, list(range(len(self.offers)))
        generous = self._route(everything) if self.offers else self.unchanged
        if generous.status != "feasible":
            status: Literal["infeasible", "unknown"] = "infeasible" if generous.status == "infeasible" else "unknown"
            return Upgrades(status=status, cause=cause_of(generous)), self.unchanged
        needs: list[Need] = []
        chosen, result = list[int](), self.unchanged
        while result.status != "feasible" and self.prober.routings < limit and not optnet.stopping():
            need = self._need(chosen, result)
            if not need.offers or optnet.stopping():
                break
            needs.append(need)
            chosen = cheapest_meeting(needs, self._costs)
            optnet.progress("choosing upgrades", self.prober.routings + max_routings - limit, max_routings)
            result = self._route(chosen)
        complete = result.status == "feasible"
        if not complete:
            chosen, result = self._completed(chosen, result) or (everything, generous)
        chosen, result = self._reconsidered(needs, *self._trimmed(chosen, result), second_opinions * complete)
        bound = self._cost(cheapest_meeting([need for need in needs if need.proved], self._costs))
        proved = self._cost(chosen) <= bound * (1 + 1e-9)
        return self._plan(chosen, result, "proved" if proved else "searched" if complete else "stopped", bound)

    def _need(self, chosen: list[int], result: RoutingResult) -> Need:
        """Add all the offers that leave the verdict as it is, the least relevant first. The others are the need."""
        proved = result.status == "infeasible"
        order = [offer for offer in np.argsort(self._relevance(result), kind="stable").tolist() if offer not in chosen]
        kept, needed = list(chosen), list[int]()
        while order and not optnet.stopping():
            step = self._last_step(("infeasible",) if proved else _FAILING, kept, order, adding=True)
            kept, needed, order = kept + order[:step], needed + order[step : step + 1], order[step + 1 :]
        return Need(needed, proved)

    def _completed(self, chosen: list[int], result: RoutingResult) -> tuple[list[int], RoutingResult] | None:
        """A failing set with the most relevant offers added until it succeeds."""
        order = [offer for offer in np.argsort(-self._relevance(result), kind="stable").tolist() if offer not in chosen]
        chosen = chosen + order[: self._last_step(_FAILING, chosen, order, adding=True) + 1]
        result = self._route(chosen)
        return (chosen, result) if result.status == "feasible" else None

    def _trimmed(self, chosen: list[int], result: RoutingResult) -> tuple[list[int], RoutingResult]:
        """A succeeding set without the upgrades that it can spare, the dearest first."""
        kept, order = list[int](), sorted(chosen, key=lambda offer: -self.offers[offer].cost)
        while order and not optnet.stopping():
            step = self._last_step(("feasible",), kept, order, adding=False)
            kept, order = kept + order[step : step + 1], order[step + 1 :]
        if len(kept + order) < len(chosen) and (trimmed := self._route(kept + order)).status == "feasible":
            return kept + order, trimmed
        return chosen, result

    def _relevance(self, result: RoutingResult) -> FloatArray:
        """For each offer: how full its links are in a failed routing, and more if they are blamed."""
        links = result.problem.links
        pressure = np.minimum(result.link_load_mbps.sum(axis=1) / links.capacity_mbps, 1.0)
        pressure[list(result.blame.links if result.blame else ())] += 1
        return np.array(
            [
                max(pressure[link] if offer.capacity > links.capacity_mbps[link] else -1.0 for link in offer.links)
                for offer in self.offers
            ]
        )

    def _reconsidered(
        self, needs: list[Need], chosen: list[int], result: RoutingResult, tries: int
    ) -> tuple[list[int], RoutingResult]:
        """A need that rests on `not-found` may be the router's miss, so cheaper sets that ignore few are tried too."""
        for _ in range(0 if all(need.proved for need in needs) else tries):
            cheaper = likeliest_cheaper(needs, self._costs, self._cost(chosen))
            if cheaper is None or optnet.stopping():
                break
            if (trial := self._route(cheaper)).status == "feasible" and self._cost(cheaper) < self._cost(chosen):
                chosen, result = self._trimmed(cheaper, trial)
            else:
                others = [offer for offer in range(len(self.offers)) if offer not in cheaper]
                needs = [*needs, Need(others, proved=trial.status == "infeasible")]
        return chosen, result

    @property
    def _costs(self) -> FloatArray:
        return np.array([offer.cost for offer in self.offers])

    def _last_step(self, holding: tuple[Status, ...], kept: list[int], order: list[int], adding: bool) -> int:
        sweep = UpgradeSweep(
            problem=self.unchanged.problem,
            model=self.prober.model,
            holding=holding,
            steps=len(order),
            kept=self._upgrades(kept),
            order=self._upgrades(order),
            adding=adding,
        )
        return self.prober.last_step(sweep)

    def _upgrades(self, chosen: list[int]) -> tuple[Upgrade, ...]:
        return tuple(self.offers[offer] for offer in chosen)

    def _cost(self, chosen: list[int]) -> float:
        return float(sum(self.offers[offer].cost for offer in chosen))

    def _route(self, chosen: list[int]) -> RoutingResult:
        return self.prober.route(upgraded(self.unchanged.problem, self._upgrades(chosen)))[0]

    def _plan(
        self, chosen: list[int], result: RoutingResult, cheapest: Literal["proved", "searched", "stopped"], bound: float
    ) -> tuple[Upgrades, RoutingResult]:
        bought = self._upgrades(sorted(chosen))
        plan = Upgrades(status="feasible", chosen=bought, cost=self._cost(chosen), cheapest=cheapest, lower_bound=bound)
        return plan, result
