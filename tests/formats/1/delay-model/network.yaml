description: Learn a link's delay per class, from simulations or measurements, with a model that never falls as load rises.
nodes:
  orchestrator:
    type: DelayLearning
    samples: 60
  simulator:
    type: InterfaceSimulator
    precision: 0.08
    max_packets: 100000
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
    type: MonotoneMLP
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
