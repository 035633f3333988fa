"""The request of optimization analysis."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveFloat

from optnet import Message
from optnet_nodes.regression import Columns
from optnet_nodes.tables import TableInput

from .constraints import Constraint
from .contract import Kind
from .goals import Goal


def _listed(given: Any) -> Any:
    return (given,) if isinstance(given, str | dict | Constraint) else given


class AnalysisProblem(Message):
    """Measurements, and what is wanted. A column may be named by any word that only its name holds."""

    data: TableInput
    """The measurements: a path or a data frame."""
    goals: dict[str, Goal] = Field(min_length=1)
    """By column: a value, [low, high], min or max. A goal may name an input."""
    inputs: Columns | None = None
    """The columns that can be set; by default all that are not outputs."""
    outputs: Columns | None = None
    """The columns that are measured, with a goal or without; by default those with goals that are not inputs."""
    exclude: Columns = ()
    """Columns that are neither."""
    fixed: dict[str, FiniteFloat | str] = {}
    """Inputs that must have a given value."""
    bounds: dict[str, tuple[float | str | None, ...]] = {}
    """[low, high] for a numeric input, in place of its measured range; the choices allowed for a categorical one."""
    constraints: Annotated[tuple[Constraint, ...], BeforeValidator(_listed)] = ()
    """Linear constraints on the inputs, such as `a + b + c = 100` or `water <= 0.5*cement`."""
    kinds: dict[str, Kind] = {}
    """By input; by default text is categorical, and a column of whole numbers is integer."""
    group: str | None = None
    """A column: rows with the same value, such as a batch, are held out together."""
    keep_wild: bool = False
    """Whether to learn from a value that lies many times the others' range away from them."""
    alternatives: NonNegativeInt = Field(3, le=50)
    """How many distinct other proposals to look for."""
    reach: PositiveFloat = 1.0
    """How far from the measured rows a proposal may lie, as a multiple of their own spacing; .inf for anywhere."""
    caution: NonNegativeFloat = Field(1.0, allow_inf_nan=False)
    """How strongly to prefer inputs at which the models are sure; 0 takes predictions at face value."""
    confidence: float = Field(0.9, gt=0, lt=1)
    """The share of new measurements that the intervals are to hold."""
