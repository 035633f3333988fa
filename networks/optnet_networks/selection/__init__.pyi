from .feature_selection import FeatureSelection as FeatureSelection
from .forest_tuning import ForestTuning as ForestTuning
from .forest_tuning import TuningResult as TuningResult
from .model_selection import ModelSelection as ModelSelection
from .model_selection import RankingResult as RankingResult
from .selection import SelectionResult as SelectionResult
