from .contract import BinarySpace as BinarySpace
from .contract import BoxSpace as BoxSpace
from .contract import Budget as Budget
from .contract import Candidates as Candidates
from .contract import PermutationSpace as PermutationSpace
from .contract import Scores as Scores
from .contract import SearchRequest as SearchRequest
from .contract import SearchResult as SearchResult
