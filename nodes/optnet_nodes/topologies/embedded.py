"""The problem that the routing networks solve when they are given none."""

from typing import Any

from .problem import CLASSES

_MBPS_PER_UNIT = 0.07


def embedded_settings() -> dict[str, Any]:
    """SNDlib's Polish backbone and its demands. The capacities, classes, traffic and bounds are ours."""
    import topohub

    matrix = topohub.get("sndlib/polska", use_names=True)["graph"]["demands"]
    pairs = [(source, target, units) for source, row in matrix.items() for target, units in row.items()]
    return {
        "source": "topohub:sndlib/polska",
        "capacity_mbps": 100,
        "traffic": {"model": "on-off", "on_ms": 5, "off_ms": 10},
        "classes": {"EF": {"max_delay_ms": 5.2}, "AF1": {"max_delay_ms": 6.2}, "AF2": {"max_delay_ms": 6.5}},
        "demands": [
            {
                "source": source,
                "target": target,
                "rate_mbps": round(units * _MBPS_PER_UNIT, 2),
                "class": CLASSES[turn % 3],
            }
            for turn, (source, target, units) in enumerate(pairs)
        ],
    }
