description: Simulate one router interface packet by packet, and give each class's mean delay and loss.
nodes:
  simulator:
    type: InterfaceSimulator
  engine:
    type: PacketEngine
connections:
  - simulator.replicate -> engine.replicate
ports:
  simulate: simulator.simulate
