"""A regression result that says how its model is known to be monotone."""

from pydantic import Field

from optnet import FloatArray, Message

from ..regression import RegressionResult
from .model import Guarantee


class Progress(Message):
    """Where training ended, so that the refit on all rows need not begin anew."""

    squeezed: bool
    misfit: float
    states: tuple[FloatArray, ...]


class MonotoneResult(RegressionResult):
    """A model, how well it predicts, and its guarantee."""

    guarantee: Guarantee = Guarantee()
    """In which columns the model is monotone, and how that is known."""
    progress: Progress | None = Field(None, exclude=True)

    def facts(self) -> dict[str, object]:
        return super().facts() | {"Guarantee": self.guarantee.describe()}
