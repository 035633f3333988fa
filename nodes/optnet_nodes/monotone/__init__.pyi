from .mlp import MonotoneMLP as MonotoneMLP
from .model import Guarantee as Guarantee
from .model import MonotoneModel as MonotoneModel
from .perceptron import Perceptron as Perceptron
from .result import MonotoneResult as MonotoneResult
