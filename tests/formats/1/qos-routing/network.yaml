description: Learn link delays by simulation, route under them, and confirm every delay bound in a packet-level replay.
nodes:
  orchestrator:
    type: QosRouting
  delay:
    description: Learn a link's delay per class, from simulations or measurements, with a model that never falls as load rises.
    nodes:
      orchestrator:
        type: DelayLearning
        samples: 60
      simulator:
        type: InterfaceSimulator
        precision: 0.15
        max_packets: 400000
      selection:
        description: Choose a table's columns with a genetic algorithm, and fit a linear model to them.
        nodes:
          selector:
            type: Exhaustive
          orchestrator:
            type: FeatureSelection
          regressor:
            type: OLS
            degree: 2
        connections:
          - orchestrator.search -> selector.search
          - selector.evaluate -> orchestrator.evaluate
          - orchestrator.regress -> regressor.fit
        ports:
          fit: orchestrator.fit
      regressor:
        nodes:
          orchestrator:
            type: ModelSelection
            folds: 2
            keep_models: true
          log-mlp:
            type: MonotoneMLP
            hidden:
              - 12
              - 12
            method: construction
            power: 0.0
          root-mlp:
            type: MonotoneMLP
            hidden:
              - 10
              - 8
            method: construction
            power: -0.5
          forest:
            type: RandomForest
            trees: 20
        connections:
          - orchestrator.regress -> log-mlp.fit
          - orchestrator.regress -> root-mlp.fit
          - orchestrator.regress -> forest.fit
        ports:
          fit: orchestrator.fit
      ecmp:
        type: ECMP
    connections:
      - orchestrator.simulate -> simulator.simulate
      - orchestrator.select -> selection.fit
      - orchestrator.regress -> regressor.fit
      - orchestrator.route -> ecmp.route
    ports:
      learn: orchestrator.learn
      delay: orchestrator.delay
  priority:
    type: PriorityQueue
  selection:
    type: ReplaySelection
  loop:
    type: ClosedLoop
    rounds: 2
  router:
    description: Routes demands over links so that every used path meets its delay bound.
    nodes:
      router:
        type: FlowDeviation
        effort: 0.0
      delay:
        type: StandardDelay
    connections:
      - router.delay -> delay.delay
    ports:
      route: router.route
      delay: delay.delay
  ecmp:
    type: ECMP
  simulator:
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
