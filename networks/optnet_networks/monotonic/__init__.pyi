from .orchestrator import MonotoneRegression as MonotoneRegression
from .result import MonotoneRegressionResult as MonotoneRegressionResult
from .sweeps import Sweep as Sweep
