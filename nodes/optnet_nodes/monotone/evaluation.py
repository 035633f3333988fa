"""The compiled function that gives a delivered network's values and derivatives.

Its parameters are one vector: the numbers of inputs, outputs and hidden layers; each hidden layer's width; a record
per input; the weights; each output's slope per input beyond the data; and a record per output.
"""

import math

import numpy as np

from optnet import FloatArray

from ..compiled import inner, kernel
from .activation import activated

HEADER = 3
CENTRE, SCALE, SQUEEZE, LOW, HIGH, MARGIN, INPUT_RECORD = range(7)
POWER, UNIT, OFFSET, SPREAD, FLOOR, CEILING, OUTPUT_RECORD = range(7)
_FARTHEST = 1e100
"""In standard deviations. Inputs are cut off here so that nothing overflows."""
_VECTOR, _LONGEST_BLOCK, _BLOCK_CELLS = 16, 128, 1 << 14


@kernel
def evaluate_points(parameters: FloatArray, points: FloatArray, values: FloatArray, jacobians: FloatArray) -> None:
    """Fill `values[point, output]`, and `jacobians[point, output, input]` for as many inputs as it has room for.

    Points go in blocks. A block's signals are `[unit, 0, point]` for values and `[unit, 1 + input, point]` for
    derivatives, so that the innermost loops run over points.
    """
    inputs, outputs, depth = int(parameters[0]), int(parameters[1]), int(parameters[2])
    widest = 1
    for layer in range(depth):
        widest = max(widest, int(parameters[HEADER + layer]))
    parts = 1 + jacobians.shape[2]
    block = _block_length(len(points), widest * parts)
    inside, beyond = np.empty((inputs, 2, block)), np.empty((inputs, 2, block))
    before, after = np.empty((widest, parts, block)), np.empty((widest, parts, block))
    gain = np.empty(block)
    for start in range(0, len(points), block):
        _read_inputs(parameters[HEADER + depth :], points, start, inside, beyond)
        cursor, sources = HEADER + depth + INPUT_RECORD * inputs, inputs
        for layer in range(depth):
            units = int(parameters[HEADER + layer])
            for unit in range(units):
                _start_sum(after[unit], parameters[cursor + sources])
                if layer == 0:
                    _add_inputs(after[unit], parameters, cursor, inside)
                else:
                    _add_units(after[unit], parameters, cursor, sources, before)
                _activate(after[unit], gain)
                cursor += sources + 1
            before, after, sources = after, before, units
        slopes = cursor + outputs * (sources + inputs + 1)
        records = slopes + outputs * inputs
        for output in range(outputs):
            _start_sum(after[0], parameters[cursor + sources + inputs])
            _add_units(after[0], parameters, cursor, sources, before)
            _add_inputs(after[0], parameters, cursor + sources, inside)
            _add_inputs(after[0], parameters, slopes + output * inputs, beyond)
            cursor += sources + inputs + 1
            _write_output(parameters[records + OUTPUT_RECORD * output :], after[0], start, output, values, jacobians)


@inner
def _block_length(points: int, signals: int) -> int:
    """Blocks of equal length that fit the cache, in whole vectors of the processor."""
    longest = max(_VECTOR, min(_LONGEST_BLOCK, _BLOCK_CELLS // signals))
    blocks = max(1, (points + longest - 1) // longest)
    return max(1, (points + blocks * _VECTOR - 1) // (blocks * _VECTOR)) * _VECTOR


@inner
def _read_inputs(records: FloatArray, points: FloatArray, start: int, inside: FloatArray, beyond: FloatArray) -> None:
    """Split each standardized input into two parts that both rise with it, each with its derivative.

    `inside` is the input itself on the data's range, and then bends smoothly to stay within the margin, where the
    network is known to be monotone. `beyond` is the rest.
    """
    for column in range(len(inside)):
        record = records[INPUT_RECORD * column :]
        centre, per_unit, margin = record[CENTRE], 1 / record[SCALE], record[MARGIN]
        squeeze, low, high = record[SQUEEZE], record[LOW], record[HIGH]
        for point in range(inside.shape[2]):
            row = min(start + point, len(points) - 1)  # the last point fills up the block
            standard = min(max((points[row, column] - centre) * per_unit, -_FARTHEST), _FARTHEST)
            slope = per_unit
            if squeeze:
                standard, slope = squeeze * math.asinh(standard), squeeze * slope / math.sqrt(1 + standard * standard)
            nearest = min(max(standard, low), high)
            excess = standard - nearest
            share = margin / (margin + abs(excess))
            inside[column, 0, point] = nearest + excess * share
            beyond[column, 0, point] = excess * (1 - share)
            inside[column, 1, point] = share * share * slope
            beyond[column, 1, point] = (1 - share * share) * slope


@inner
def _start_sum(totals: FloatArray, bias: float) -> None:
    for part in range(len(totals)):
        for point in range(totals.shape[1]):
            totals[part, point] = bias if part == 0 else 0.0


@inner
def _add_inputs(totals: FloatArray, parameters: FloatArray, first: int, inputs: FloatArray) -> None:
    for column in range(len(inputs)):
        weight = parameters[first + column]
        if weight == 0:
            continue
        for point in range(totals.shape[1]):
            totals[0, point] += weight * inputs[column, 0, point]
        if 1 + column < len(totals):
            for point in range(totals.shape[1]):
                totals[1 + column, point] += weight * inputs[column, 1, point]


@inner
def _add_units(totals: FloatArray, parameters: FloatArray, first: int, count: int, units: FloatArray) -> None:
    for source in range(count):
        weight = parameters[first + source]
        if weight == 0:  # an average of deep networks is mostly zeros
            continue
        for part in range(len(totals)):
            for point in range(totals.shape[1]):
                totals[part, point] += weight * units[source, part, point]


@inner
def _activate(signal: FloatArray, gain: FloatArray) -> None:
    for point in range(len(gain)):
        signal[0, point], gain[point] = activated(signal[0, point])
    for part in range(1, len(signal)):
        for point in range(len(gain)):
            signal[part, point] *= gain[point]


@inner
def _write_output(
    record: FloatArray, signal: FloatArray, start: int, output: int, values: FloatArray, jacobians: FloatArray
) -> None:
    power, unit, spread = record[POWER], record[UNIT], record[SPREAD]
    for point in range(min(signal.shape[1], len(values) - start)):
        ratio, slope = _unwarp(record[OFFSET] + spread * signal[0, point], power, record[FLOOR], record[CEILING])
        values[start + point, output] = unit * ratio
        for column in range(jacobians.shape[2]):
            jacobians[start + point, output, column] = unit * slope * spread * signal[1 + column, point]


@inner
def _unwarp(warped: float, power: float, floor: float, ceiling: float) -> tuple[float, float]:
    """The guarded inverse of the Box-Cox transform, and its derivative."""
    if power == 1:
        return warped, 1.0
    nearest = min(max(warped, floor), ceiling)
    base = 1 + power * nearest
    if power == -0.5:
        ratio = 1 / (base * base)
    else:
        ratio = math.exp(nearest if power == 0 else math.log1p(power * nearest) / power)
    slope = ratio / base
    if warped >= floor:
        return ratio + slope * (warped - nearest), slope
    share = 1 / (1 + (floor - warped) / base)
    return ratio * share, slope * share * share
