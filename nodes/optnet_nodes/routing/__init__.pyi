from .contract import Routing as Routing
from .contract import RoutingRequest as RoutingRequest
from .contract import RoutingResult as RoutingResult
from .ecmp import ECMP as ECMP
from .flow_deviation import FlowDeviation as FlowDeviation
