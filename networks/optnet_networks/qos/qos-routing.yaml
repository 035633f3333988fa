description: Learn link delays by simulation, route under them, and confirm every delay bound in a packet-level replay.
nodes:
  orchestrator: {type: QosRouting}
  delay:
    type: delay-model
    orchestrator: {samples: 400}
    simulator: {precision: 0.25, max_packets: 120000}
    regressor:
      nodes:
        orchestrator: {type: ModelSelection, folds: 2, keep_models: true}
        log-mlp: {type: MonotoneMLP, hidden: [12, 12], method: construction, power: 0}
        root-mlp: {type: MonotoneMLP, hidden: [10, 8], method: construction, power: -0.5}
        linear: {type: OLS}
      connections:
        - orchestrator.regress -> log-mlp.fit
        - orchestrator.regress -> root-mlp.fit
        - orchestrator.regress -> linear.fit
      ports:
        fit: orchestrator.fit
  priority: {type: PriorityQueue}
  selection: {type: ReplaySelection}
  loop: {type: ClosedLoop}
  router: {type: routing, router: {effort: 0}}    # a search for other paths would undo the corrections
  ecmp: {type: ECMP}
  simulator: {type: network-simulation}
connections:
  - orchestrator.learn -> delay.learn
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
