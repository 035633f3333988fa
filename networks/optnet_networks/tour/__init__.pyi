from .orchestrator import ProfitableTour as ProfitableTour
from .problem import TourProblem as TourProblem
from .problem import TourRequest as TourRequest
from .result import TourResult as TourResult
