from .regressor import NetworkRegressor as NetworkRegressor
from .selector import NetworkSelector as NetworkSelector
