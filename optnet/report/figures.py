"""Charts as the JSON that plotly.js draws: bounded in size, and with their text kept as text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from ..result import Chart

MAX_POINTS = 5_000
MAX_CHART_POINTS = 100_000
MAX_TRACES = 500
MAX_CHOICES = 1_000
_MAX_IMAGE_SIDE = 300
_TEMPLATE_TAG = re.compile(r"&lt;(br|/?extra)>")
_SEQUENCE = (list, tuple, range, np.ndarray)
Trace = Mapping[str, Any]


@dataclass(frozen=True)
class Figure:
    """A chart ready for the page. `omitted` says what was left out, if anything."""

    json: str
    choices: list[str]
    omitted: str
    wide: bool


def figure(chart: Chart) -> Figure:
    """Prepare a chart."""
    traces = chart.traces[:MAX_TRACES]
    choices = dict(islice(chart.choices.items(), MAX_CHOICES))
    most = min(MAX_POINTS, MAX_CHART_POINTS // max(1, sum(_length(trace) > 200 for trace in traces)))
    kept = [_thinned(trace, most) for trace in traces]
    most_in_choice = max(200, min(MAX_POINTS, MAX_CHART_POINTS // max(1, sum(map(len, choices.values())))))
    kept_choices = [[_thinned(trace, most_in_choice) for trace in choice[:MAX_TRACES]] for choice in choices.values()]
    counts = {
        "traces": (len(traces), len(chart.traces)),
        "points": (
            sum(_length(trace) for group in (kept, *kept_choices) for trace in group),
            sum(_length(trace) for group in (traces, *choices.values()) for trace in group),
        ),
        "choices": (len(choices), len(chart.choices)),
    }
    omitted = ", ".join(f"{drawn:,} of {total:,} {noun}" for noun, (drawn, total) in counts.items() if drawn < total)
    layout = dict(chart.layout)
    for axis, title in (("xaxis", chart.x), ("yaxis", chart.y)):
        if title:
            layout[axis] = {"title": {"text": title}, **layout.get(axis, {})}
    content = _inert({"traces": kept, "layout": layout, "choices": kept_choices})
    # No "<" may stand in a script element, where it could end the element or open a comment.
    text = to_json(content, inf_nan_mode="null", fallback=str).decode().replace("<", "\\u003c")
    return Figure(text, list(map(str, choices)), omitted and f"Drawn: {omitted}.", is_wide(chart))


def is_wide(chart: Chart) -> bool:
    """Whether the chart takes the whole width of the page: it does if it is tall, or has a menu over a picture."""
    return bool(chart.choices and chart.traces) or chart.layout.get("height", 0) > 450


def _inert(value: Any, template: bool = False) -> Any:
    """Plain data in which plotly finds no markup. A line break is kept, and in a template `<br>` and `<extra>` are."""
    if isinstance(value, str):
        text = value.encode(errors="replace").decode().replace("&", "&amp;").replace("<", "&lt;").replace("\n", "<br>")
        return _TEMPLATE_TAG.sub(r"<\1>", text) if template else text
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "M":
            return value.astype(str).tolist()
        return value.tolist() if value.dtype.kind in "fiub" else _inert(value.tolist(), template)
    if isinstance(value, list | tuple | range):
        return [item if type(item) is float else _inert(item, template) for item in value]
    if isinstance(value, Mapping):
        return {key: _inert(item, key in ("hovertemplate", "texttemplate")) for key, item in value.items()}
    return value


def _is_image(trace: Trace) -> bool:
    return isinstance(rows := trace.get("z"), _SEQUENCE) and len(rows) > 0 and isinstance(rows[0], _SEQUENCE)


def _length(trace: Trace) -> int:
    if _is_image(trace):
        return len(trace["z"]) * len(trace["z"][0])
    return max((len(trace[axis]) for axis in "xy" if isinstance(trace.get(axis), _SEQUENCE)), default=0)


def _thinned(trace: Trace, most: int) -> Trace:
    """The trace with about `most` points at most."""
    length = _length(trace)
    if length <= most:
        return trace
    if _is_image(trace):
        down, across = (-(-side // _MAX_IMAGE_SIDE) for side in (len(trace["z"]), len(trace["z"][0])))
        axes = {axis: trace[axis][::step] for axis, step in (("x", across), ("y", down)) if axis in trace}
        return {"dx": across, "dy": down, **trace, **axes, "z": [row[::across] for row in trace["z"][::down]]}
    if trace.get("type") == "histogram":
        # Counts of a sample would be wrong, where its shares are not.
        return {"histnorm": "percent", **_at(trace, length, np.linspace(0, length - 1, most).astype(int))}
    rows = _rows_to_keep(trace, length, most)
    if trace.get("type", "scatter") in ("scatter", "scattergl", "bar"):
        return {"x": rows, "y": rows, **_at(trace, length, rows)}
    return dict(_at(trace, length, rows))


def _rows_to_keep(trace: Trace, length: int, most: int) -> NDArray[np.intp]:
    """An even sample with the extremes; of a line, each stretch's extremes; of separate strokes, whole strokes."""
    axes = [numbers for axis in "xy" if (numbers := _numbers(trace.get(axis), length)) is not None]
    is_line = "lines" in trace.get("mode", "lines") and trace.get("type", "scatter").startswith("scatter")
    if is_line and axes and (breaks := np.isnan(axes[-1])).sum() > length / most:
        # Strokes, such as a map's links, are cheap to draw and each one matters.
        return np.flatnonzero(np.cumsum(breaks) % -(-length // (10 * most)) == 0)
    stretches = most // 6 if is_line else 1
    rows = [np.linspace(0, length - 1, stretches + 1 if is_line else most - 4).astype(np.intp)]
    size = -(-length // stretches)
    for numbers in axes:
        for sign in (1, -1):
            padded = np.append(np.nan_to_num(sign * numbers, nan=-np.inf), np.full(size * stretches - length, -np.inf))
            rows.append(padded.reshape(stretches, size).argmax(axis=1) + size * np.arange(stretches))
    return np.unique(np.concatenate(rows).clip(max=length - 1))


def _numbers(cells: Sequence[Any] | None, length: int) -> NDArray[np.float64] | None:
    try:
        numbers = np.asarray(cells, np.float64)
    except (TypeError, ValueError):
        return None
    return numbers if numbers.shape == (length,) else None


def _at(value: Any, length: int, rows: NDArray[np.intp]) -> Any:
    """Take the same rows of everything that has one entry per point, such as colours and hover texts."""
    if isinstance(value, Mapping):
        return {key: _at(item, length, rows) for key, item in value.items()}
    if isinstance(value, _SEQUENCE) and len(value) == length:
        return value[rows] if isinstance(value, np.ndarray) else [value[row] for row in rows.tolist()]
    return value
