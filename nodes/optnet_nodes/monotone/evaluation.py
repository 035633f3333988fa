"""The compiled function that gives a delivered network's values and derivatives.

Its parameters are one vector: the numbers of inputs, outputs and hidden layers; each hidden layer's width; a record
per input; the weights; each output's slope per input beyond the data; and a record per output.
"""

import math

import numpy as np

from optnet import FloatArray

from ..compiled import kernel

HEADER = 3
CENTRE, SCALE, LOW, HIGH, MARGIN, INPUT_RECORD = range(6)
POWER, UNIT, OFFSET, SPREAD, FLOOR, CEILING, OUTPUT_RECORD = range(7)
_FARTHEST = 1e100
"""In standard deviations. Inputs are cut off here so that nothing overflows."""
_BLOCK = 128


@kernel
def evaluate_points(parameters: FloatArray, points: FloatArray, values: FloatArray, jacobians: FloatArray) -> None:
    """Fill `values[point, output]`, and `jacobians[point, output, input]` for as many inputs as it has room for.

    Points go in blocks. A block's signals are `[unit, 0, point]` for values and `[unit, 1 + input, point]` for
    derivatives, so that the innermost loops run over points.
    """
    inputs, outputs, depth = int(parameters[0]), int(parameters[1]), int(parameters[2])
    widest = max(inputs, outputs)
    for layer in range(depth):
        widest = max(widest, int(parameters[HEADER + layer]))
    block, parts = min(_BLOCK, len(points)), 1 + jacobians.shape[2]
    inside, beyond = np.zeros((inputs, parts, block)), np.zeros((inputs, parts, block))
    before, after = np.empty((widest, parts, block)), np.empty((widest, parts, block))
    for start in range(0, len(points), _BLOCK):
        _read_inputs(parameters[HEADER + depth :], points, start, inside, beyond)
        cursor = HEADER + depth + INPUT_RECORD * inputs
        source, sources = inside, inputs
        for layer in range(depth):
            units = int(parameters[HEADER + layer])
            for unit in range(units):
                _start_sum(after[unit], parameters[cursor + sources])
                _add_arcs(after[unit], parameters[cursor : cursor + sources], source)
                _activate(after[unit])
                cursor += sources + 1
            before, after = after, before
            source, sources = before, units
        slopes = cursor + outputs * (sources + inputs + 1)
        records = slopes + outputs * inputs
        for output in range(outputs):
            total = after[output]
            _start_sum(total, parameters[cursor + sources + inputs])
            _add_arcs(total, parameters[cursor : cursor + sources], source)
            _add_arcs(total, parameters[cursor + sources : cursor + sources + inputs], inside)
            _add_arcs(total, parameters[slopes + output * inputs : slopes + (output + 1) * inputs], beyond)
            cursor += sources + inputs + 1
            _write_output(parameters[records + OUTPUT_RECORD * output :], total, start, output, values, jacobians)


@kernel
def _read_inputs(records: FloatArray, points: FloatArray, start: int, inside: FloatArray, beyond: FloatArray) -> None:
    """Split each standardized input into two parts that both rise with it.

    `inside` is the input itself on the data's range, and then bends smoothly to stay within the margin, where the
    network is known to be monotone. `beyond` is the rest.
    """
    for column in range(len(inside)):
        record = records[INPUT_RECORD * column :]
        centre, per_unit, margin = record[CENTRE], 1 / record[SCALE], record[MARGIN]
        low, high = record[LOW], record[HIGH]
        for point in range(min(inside.shape[2], len(points) - start)):
            standard = min(max((points[start + point, column] - centre) * per_unit, -_FARTHEST), _FARTHEST)
            nearest = min(max(standard, low), high)
            excess = standard - nearest
            share = margin / (margin + abs(excess))
            inside[column, 0, point] = nearest + excess * share
            beyond[column, 0, point] = excess * (1 - share)
            if 1 + column < inside.shape[1]:
                inside[column, 1 + column, point] = share * share * per_unit
                beyond[column, 1 + column, point] = (1 - share * share) * per_unit


@kernel
def _start_sum(total: FloatArray, bias: float) -> None:
    for part in range(total.shape[0]):
        for point in range(total.shape[1]):
            total[part, point] = bias if part == 0 else 0.0


@kernel
def _add_arcs(total: FloatArray, weights: FloatArray, source: FloatArray) -> None:
    cells = total.size
    flat_total, flat_source = total.reshape(cells), source.reshape(len(source), cells)
    for unit in range(len(weights)):
        weight = weights[unit]
        if weight != 0:  # an average of deep networks is mostly zeros
            for cell in range(cells):
                flat_total[cell] += weight * flat_source[unit, cell]


@kernel
def _activate(signal: FloatArray) -> None:
    for point in range(signal.shape[1]):
        inverse = 1 / math.sqrt(1 + signal[0, point] * signal[0, point])
        signal[0, point] *= inverse
        for part in range(1, signal.shape[0]):
            signal[part, point] *= inverse * inverse * inverse


@kernel
def _write_output(
    record: FloatArray, signal: FloatArray, start: int, output: int, values: FloatArray, jacobians: FloatArray
) -> None:
    power, unit, spread = record[POWER], record[UNIT], record[SPREAD]
    for point in range(min(signal.shape[1], len(values) - start)):
        ratio, slope = _unwarp(record[OFFSET] + spread * signal[0, point], power, record[FLOOR], record[CEILING])
        values[start + point, output] = unit * ratio
        for column in range(jacobians.shape[2]):
            jacobians[start + point, output, column] = unit * slope * spread * signal[1 + column, point]


@kernel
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
