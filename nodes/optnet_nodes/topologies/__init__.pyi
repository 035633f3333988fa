from .problem import BprCosts as BprCosts
from .problem import Demands as Demands
from .problem import Links as Links
from .problem import RoutingProblem as RoutingProblem
from .problem import Traffic as Traffic
from .reading import ProblemInput as ProblemInput
from .reading import default_problem as default_problem
from .reading import read_problem as read_problem
