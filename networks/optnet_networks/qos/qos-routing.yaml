description: Learn link delays by simulation, route under them, and confirm every delay bound in a packet-level replay.
nodes:
  orchestrator: {type: QosRouting}
  delay:
    type: delay-model
    orchestrator: {samples: 600}
    simulator: {precision: 0.15, max_packets: 400000}
    regressor: {type: MonotoneMLP, hidden: [12], method: construction, power: 0}
  mm1: {type: MM1}
  priority: {type: PriorityQueue}
  selection: {type: ReplaySelection}
  loop: {type: ClosedLoop}
  router: {type: routing}
  ecmp: {type: ECMP}
  simulator: {type: network-simulation}
connections:
  - orchestrator.learn -> delay.learn
  - orchestrator.formulas -> mm1.delay
  - orchestrator.formulas -> priority.delay
  - orchestrator.select -> selection.select
  - orchestrator.refine -> loop.refine
  - orchestrator.route -> router.route
  - orchestrator.baseline -> ecmp.route
  - orchestrator.replay -> simulator.replay
  - selection.route -> router.route
  - selection.replay -> simulator.replay
  - loop.route -> router.route
  - loop.replay -> simulator.replay
ports:
  route: orchestrator.solve
