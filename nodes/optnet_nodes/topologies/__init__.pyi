from .problem import BprCosts as BprCosts
from .problem import Demands as Demands
from .problem import Links as Links
from .problem import RoutingProblem as RoutingProblem
from .problem import Traffic as Traffic
