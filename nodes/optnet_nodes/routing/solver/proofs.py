"""Proofs that the demands cannot be carried."""

import numpy as np

from optnet import IntArray

from ..audit import and_others, demand_name, link_name
from ..contract import Blame
from .flows import Flows
from .pricing import UNLIMITED

_LISTED_LINKS = 3


def unreachable(flows: Flows) -> Blame | None:
    """Demands that no path serves, once paths have been generated."""
    lacking = flows.paths.positions[np.diff(flows.pool.first) == 0]
    if not len(lacking):
        return None
    hops = flows.problem.demands.max_hops[lacking[0]]
    limit = f" within its hop limit of {hops}" if 0 < hops < UNLIMITED else ""
    message = f"{demand_name(flows.problem, lacking[0])} has no path{limit}{and_others(lacking)}"
    return Blame(cause="no-path", message=message, demands=tuple(lacking.tolist()))


def overloaded_cut(flows: Flows, cheapest: float) -> Blame | None:
    """Links that the demands must load to their capacity. `cheapest` is what all demands cost on their cheapest paths.

    Under any weights on the links, the weighted load is at least what the demands' lightest paths weigh. The marginal
    costs are such weights; weights of 0 and 1 on the fullest links are tried too, since people can check those.
    """
    utilization, weights = flows.utilization, flows.loads.cost.max(axis=1).clip(0)
    full = np.flatnonzero(utilization > 1 - 1e-6)
    if not len(full):
        return None
    capacity = flows.problem.links.capacity_mbps
    proved = cheapest > (1 + 1e-12) * float(weights @ capacity)
    if proved:  # the links of a cut need not all be full yet
        full = np.flatnonzero(utilization > 0.9)
    full = full[np.argsort(-utilization[full], kind="stable")]
    sizes = sorted({min(size, len(full)) for size in (1, 2, 3, 4, 6, 10, 20, len(full))}) if proved else [len(full)]
    for size in sizes:
        if blame := _plain_cut(flows, full[:size]):
            return blame
    if not proved:
        return None
    message = (
        f"{_condition(flows)}the demands need at least {cheapest / (weights @ capacity):.2%} of a weighted cut, "
        f"whose fullest links are {listed_links(flows, full)}"
    )
    return Blame(
        cause="cut", message=message, demands=tuple(_crossing(flows, full)[1].tolist()), links=tuple(full.tolist())
    )


def _plain_cut(flows: Flows, links: IntArray) -> Blame | None:
    needed, demands = _crossing(flows, links)
    capacity = flows.problem.links.capacity_mbps[links].sum()
    if needed < capacity * (1 - 1e-14):
        return None
    message = (
        f"{_condition(flows)}the demands must put {needed:.6g} Mbit/s on a cut whose capacity is "
        f"{capacity:.6g} Mbit/s: {listed_links(flows, links)}"
    )
    return Blame(cause="cut", message=message, demands=tuple(demands.tolist()), links=tuple(links.tolist()))


def _crossing(flows: Flows, links: IntArray) -> tuple[float, IntArray]:
    """The least total load on `links`, and the demands that cannot avoid them, largest first."""
    load = flows.paths.crossings(links, flows.empty_delay, flows.confined) * flows.pool.demands["rate"]
    return float(load.sum()), flows.paths.positions[np.argsort(-load, kind="stable")[: np.count_nonzero(load)]]


def _condition(flows: Flows) -> str:
    return "on the paths that are short enough for their bounds, " if flows.confined else ""


def listed_links(flows: Flows, links: IntArray) -> str:
    """The first few links, as a message names them."""
    more = f" and {len(links) - _LISTED_LINKS} more" if len(links) > _LISTED_LINKS else ""
    return ", ".join(link_name(flows.problem, link) for link in links[:_LISTED_LINKS]) + more
