from .bisection import Bisection as Bisection
from .planner import CapacityPlanning as CapacityPlanning
from .request import PlanningRequest as PlanningRequest
from .request import UpgradeOption as UpgradeOption
from .result import PlanningResult as PlanningResult
