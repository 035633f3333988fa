from .interface import InterfaceDelays as InterfaceDelays
from .interface import InterfaceLoad as InterfaceLoad
from .interface import InterfaceSimulator as InterfaceSimulator
from .network import NetworkSimulator as NetworkSimulator
from .network import Replay as Replay
from .network import ReplayRequest as ReplayRequest
from .scenario import Tallies as Tallies
from .simulator import PacketEngine as PacketEngine
