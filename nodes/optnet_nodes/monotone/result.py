"""A regression result that says how its model is known to be monotone."""

from ..regression import RegressionResult
from .model import Guarantee


class MonotoneResult(RegressionResult):
    """A model, how well it predicts, and its guarantee."""

    guarantee: Guarantee = Guarantee()
    """In which columns the model is monotone, and how that is known."""

    def facts(self) -> dict[str, object]:
        return super().facts() | {"Guarantee": self.guarantee.describe()}
