"""A trained network as a function of raw numbers."""

from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import model_validator

from optnet import FloatArray, InputError, Message

from .architecture import Architecture
from .reading import Reading

if TYPE_CHECKING:
    from .transform import Transform


class Perceptron(Message):
    """A network with its input scaling, its continuation beyond the data and its target transform.

    It is finite everywhere and has continuous derivatives. `evaluation` says what the `parameters` are.
    """

    parameters: FloatArray

    @classmethod
    def assemble(
        cls,
        architecture: Architecture,
        weights: FloatArray,
        ranges: FloatArray,
        outer_slopes: FloatArray,
        transform: "Transform",
    ) -> Self:
        """A function of standardized inputs. `ranges` has three rows: each input's low end, high end and margin."""
        sizes = [architecture.inputs, architecture.outputs, len(architecture.hidden), *architecture.hidden]
        inputs = np.stack([*Reading.plain(architecture.inputs), *ranges], axis=1)
        outputs = [transform.power, transform.unit, transform.centre, transform.scale, transform.low, transform.high]
        parts = sizes, inputs, weights, outer_slopes, np.stack(outputs, axis=1)
        return cls(parameters=np.concatenate([np.ravel(part) for part in parts]))

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        # The kernel does not check its bounds, and the vector may come from a file.
        from .evaluation import HEADER, INPUT_RECORD, OUTPUT_RECORD

        if self.parameters.ndim == 1 and len(self.parameters) > HEADER and np.isfinite(self.parameters).all():
            sizes = self.architecture
            if sizes.hidden and min(sizes.inputs, sizes.outputs, *sizes.hidden) > 0:
                records = INPUT_RECORD * sizes.inputs + (sizes.inputs + OUTPUT_RECORD) * sizes.outputs
                if len(self.parameters) == HEADER + int(self.parameters[2]) + sizes.size + records:
                    return self
        raise ValueError("these are not the parameters of a perceptron")

    @property
    def architecture(self) -> Architecture:
        inputs, outputs, depth = map(int, self.parameters[:3])
        return Architecture(inputs, tuple(map(int, self.parameters[3:][:depth])), outputs)

    def after(self, reading: Reading) -> Self:
        """This function of `reading.of(points)`. A reading that squeezes must be the first one added."""
        from .evaluation import CENTRE, HEADER, INPUT_RECORD, SCALE, SQUEEZE

        parameters = self.parameters.copy()
        records = parameters[HEADER + len(self.architecture.hidden) :][: INPUT_RECORD * len(reading.centre)]
        records[CENTRE::INPUT_RECORD] = reading.centre + reading.scale * records[CENTRE::INPUT_RECORD]
        records[SCALE::INPUT_RECORD] *= reading.scale
        records[SQUEEZE::INPUT_RECORD] += reading.squeeze
        return self.replace(parameters=parameters)

    def evaluate(self, points: FloatArray, slopes: int = 0) -> tuple[FloatArray, FloatArray]:
        """`values[point, output]`, and `jacobians[point, output, input]` for the first `slopes` inputs."""
        from .evaluation import evaluate_points

        inputs, outputs = int(self.parameters[0]), int(self.parameters[1])
        points = np.ascontiguousarray(points, np.float64).view()
        if points.ndim != 2 or points.shape[1] != inputs or not 0 <= slopes <= inputs:
            raise InputError(f"expected rows of {inputs} inputs, not the shape {points.shape} and {slopes} slopes")
        points.setflags(write=False)
        values, jacobians = np.empty((len(points), outputs)), np.empty((len(points), outputs, slopes))
        evaluate_points(self.parameters, points, values, jacobians)
        return values, jacobians
