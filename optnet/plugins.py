"""The installed packages that declare nodes or networks by entry points."""

from functools import cache
from importlib import metadata


@cache
def entry_points(group: str) -> list[metadata.EntryPoint]:
    """Those of optnet itself come last and so win, lest a plug-in change what a library network means."""
    return sorted(metadata.entry_points(group=group), key=lambda entry: getattr(entry.dist, "name", "") == "optnet")


@cache
def shipped_together(package: str) -> frozenset[str]:
    """The top-level packages with nodes in this package's distribution; none if it is not a plug-in."""
    entries = [(entry.module.partition(".")[0], entry.dist) for entry in entry_points("optnet.nodes")]
    owners = [distribution for name, distribution in entries if name == package]
    return frozenset(name for name, distribution in entries if distribution in owners)
