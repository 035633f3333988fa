"""The rows that a delay model learns from: designed and simulated, or measured by the user."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import optnet
from optnet import InputError
from optnet_nodes.delay.learned import BURST, CAPACITY, CONCENTRATION, class_columns, concentrations
from optnet_nodes.queueing import InterfaceDelays, InterfaceLoad
from optnet_nodes.tables import Table
from optnet_nodes.tables.names import folded

from .delay_request import DelayStudy

DEFAULT_CAPACITY = (100.0, 100.0)
_LOADS_PER_INPUT = 125
_LONGEST_BURST = 5000
"""Packets that a link sends in an on period. Where there are more, larger ones let a run cover enough bursts."""
_LEAST_SHARE = 0.004
"""Of the link's load, for each class: enough packets to measure its delay."""


class Samples(NamedTuple):
    """A table of loads, then constants, then delays. `meaning` is what a `LearnedDelay` must know about it."""

    table: Table
    loads: tuple[str, ...]
    constants: tuple[str, ...]
    delays: tuple[str, ...]
    meaning: dict[str, Any]


def design(study: DelayStudy, count: int | None) -> list[InterfaceLoad]:
    """Loads that cover the utilizations evenly, and favour lopsided mixes of classes, as routings do."""
    random, classes, bursty = optnet.rng(), len(study.classes), study.traffic.model == "on-off"
    slowest, fastest = study.capacity_mbps or DEFAULT_CAPACITY
    most = study.max_sources if bursty else 1  # Poisson sources merge into one
    inputs = classes + classes * (most > 1) + (bursty and fastest > slowest)
    count = count or _LOADS_PER_INPUT * (inputs + 1)

    def stratified() -> np.ndarray:
        return (random.permutation(count) + random.random(count)) / count

    totals = study.max_load * (0.005 + 0.995 * stratified() ** 0.7)
    shares = random.dirichlet(np.full(classes, 0.6), count) + _LEAST_SHARE
    capacities = slowest * (fastest / slowest) ** stratified()
    rates = shares / shares.sum(axis=1, keepdims=True) * (totals * capacities)[:, None]
    burst = study.traffic.on_ms * capacities / (study.packet_bytes * 8 / 1000) * bursty
    scales = np.maximum(burst / _LONGEST_BURST, study.packet_scale)
    sources = np.rint(most ** random.random(rates.shape)).astype(int)
    return [
        InterfaceLoad(
            rates_mbps={
                name: tuple(rate * random.dirichlet(np.full(number, 2.0)))
                for name, rate, number in zip(study.classes, rates[row], sources[row], strict=True)
            },
            capacity_mbps=capacities[row],
            packet_bytes=study.packet_bytes,
            traffic=study.traffic,
            packet_scale=scales[row],
        )
        for row in range(count)
    ]


def simulated(study: DelayStudy, loads: Sequence[InterfaceLoad], replies: Sequence[InterfaceDelays]) -> Samples:
    """The table of a sweep, with loads as shares of the capacity and delays in mean transmission times."""
    classes, bursty = study.classes, study.traffic.model == "on-off"
    capacity = np.array([load.capacity_mbps for load in loads])
    service_ms = study.packet_bytes * 8 / 1000 / capacity
    sources = [rates for load in loads for rates in load.rates_mbps.values()]
    utilization = np.array([sum(rates) for rates in sources]).reshape(len(loads), -1) / capacity[:, None]
    constants = {}
    if bursty and np.ptp(capacity) > 0:
        constants[BURST] = np.log(study.traffic.on_ms / service_ms)
    if bursty and study.max_sources > 1:
        cell = np.repeat(np.arange(len(sources)), list(map(len, sources)))
        constants |= concentrations(classes, len(loads), cell, np.concatenate(sources))
    delays = np.array([reply.delay_ms for reply in replies]) / service_ms[:, None]
    rates, targets = class_columns("rate", classes), class_columns("delay", classes)
    notes = [f"Simulated {len(loads):,} loads, {sum(reply.packets for reply in replies):,} packets in all."]
    if (scale := max(load.packet_scale for load in loads)) > 1:
        notes.append(f"Packets were simulated up to {scale:.3g} times as large, which overstates waiting.")
    table = Table(
        names=(*rates, *constants, *targets),
        values=np.column_stack([utilization, *constants.values(), delays]),
        notes=tuple(notes),
    )
    meaning = {"classes": classes, "traffic": study.traffic, "capacity_mbps": study.capacity_mbps or DEFAULT_CAPACITY}
    return Samples(
        table, rates, tuple(constants), targets, meaning | {"single_sources": bursty and study.max_sources == 1}
    )


def measured(study: DelayStudy, data: Table) -> Samples:
    """The user's table, cut down to the columns that a router can supply."""
    delays = _columns(data, study.target, "target", "delay|latency", ())
    loads = _columns(data, study.loads, "loads", "rate|load|util", delays)
    if len(loads) != len(delays):
        raise InputError(
            f"each class needs a load column and a delay column, but the loads are {', '.join(loads)} and the "
            f"delays {', '.join(delays)}; name them with loads= and target="
        )
    classes = _classes(study, len(loads))
    if not (study.loads and study.target):
        loads, delays = _in_class_order(loads, classes), _in_class_order(delays, classes)
    present = {folded(name): name for name in data.names}
    known = (CAPACITY, *class_columns(CONCENTRATION, classes))
    constants = tuple(name for name in known if folded(name) in present)
    used = (*loads, *(present[folded(name)] for name in constants), *delays)
    if text := [name for name in used if data.kind(name) != "number"]:
        raise InputError(f"the column {text[0]!r} must hold numbers")
    values = data.values[:, [data.index(name) for name in used]]
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(f"the column {used[column]!r} is infinite in data row {row + 1}; leave out unstable loads")
    _check_values(values[:, : len(loads)], values[:, -len(delays) :], loads, delays)
    # A row with a gap in its inputs is set aside as one without delays is, and keeps its number for `test_rows`.
    values[np.isnan(values).any(axis=1), -len(delays) :] = np.nan

    in_mbps = study.load_unit == "mbps" if study.load_unit else _all_say(loads, r"mbps|mbit|mb/s")
    in_ms = study.delay_unit == "ms" if study.delay_unit else _all_say(delays, r"(?<![a-z])(ms|msec)(?![a-z])")
    capacity = study.capacity_mbps
    if CAPACITY in constants:
        capacity = tuple(np.nanquantile(values[:, len(loads)], [0, 1]))
    elif (in_mbps or in_ms) and (capacity is None or capacity[0] != capacity[1]):
        raise InputError(
            "loads in Mbit/s and delays in ms need the measured link's speed: give capacity_mbps, "
            "as one number or as a column"
        )
    if not in_mbps and np.nanmax(values[:, : len(loads)]) > 2:
        raise InputError("the loads are too large for shares of the capacity; if they are Mbit/s, give load_unit=mbps")
    units = f"{'Mbit/s' if in_mbps else 'shares of the capacity'}, and delays as {'ms' if in_ms else 'service times'}"
    notes = [*data.notes, f"Read loads as {units}."]
    if unused := [name for name in data.names if name not in used]:
        notes.append(f"Set aside, since a router could not supply them: {', '.join(unused)}.")
    meaning = {"classes": classes, "capacity_mbps": capacity, "loads_in_mbps": in_mbps, "delays_in_ms": in_ms}
    table = Table(names=(*loads, *constants, *delays), values=values, notes=tuple(notes))
    return Samples(table, loads, constants, delays, meaning)


def _columns(data: Table, given: Sequence[str], field: str, pattern: str, taken: Sequence[str]) -> tuple[str, ...]:
    if given:
        return tuple(data.names[data.index(name)] for name in given)
    found = tuple(name for name in data.names if re.search(pattern, name, re.IGNORECASE) and name not in taken)
    if not found:
        words = " or ".join(map(repr, pattern.split("|")))
        raise InputError(f"no column has {words} in its name; give {field}=[...] from: {', '.join(data.names)}")
    return found


def _classes(study: DelayStudy, count: int) -> tuple[str, ...]:
    if len(study.classes) == count:
        return study.classes
    if "classes" in study.model_fields_set:
        raise InputError(f"{len(study.classes)} classes are named, but the table has loads for {count}")
    return study.classes[:count] if count < len(study.classes) else tuple(f"class{n + 1}" for n in range(count))


def _in_class_order(columns: tuple[str, ...], classes: Sequence[str]) -> tuple[str, ...]:
    """Columns that each name a class follow the classes; others stay as they are."""
    words = {column: re.split(r"[\W_]+", column.lower()) for column in columns}
    ordered = tuple(column for name in classes for column in columns if name.lower() in words[column])
    return ordered if sorted(ordered) == sorted(columns) else columns


def _all_say(columns: Sequence[str], pattern: str) -> bool:
    return all(re.search(pattern, name, re.IGNORECASE) for name in columns)


def _check_values(load: np.ndarray, delay: np.ndarray, loads: Sequence[str], delays: Sequence[str]) -> None:
    for wrong, names, fault in [(load < 0, loads, "a negative load"), (delay <= 0, delays, "a delay of 0 or less")]:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(f"the column {names[column]!r} has {fault} in data row {row + 1}")
    for name, column in zip(loads, load.T, strict=True):
        if len(np.unique(column[~np.isnan(column)])) < 2:
            raise InputError(f"the load {name!r} never varies, so its effect cannot be learned")
