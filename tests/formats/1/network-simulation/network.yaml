description: Replay any routing packet by packet, and give each path's delay with a confidence interval.
nodes:
  simulator:
    type: NetworkSimulator
  engine:
    type: PacketEngine
connections:
  - simulator.replicate -> engine.replicate
ports:
  replay: simulator.replay
