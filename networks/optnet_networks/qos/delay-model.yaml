description: Learn a link's delay per class, from simulations or measurements, with a model that never falls as load rises.
nodes:
  orchestrator: {type: DelayLearning}
  simulator: {type: InterfaceSimulator, precision: 0.08, max_packets: 600000}
  selection: {type: feature-selection, selector: Exhaustive, regressor: {type: OLS, degree: 2}}
  regressor: {type: MonotoneMLP}
  ecmp: {type: ECMP}
connections:
  - orchestrator.simulate -> simulator.simulate
  - orchestrator.select -> selection.fit
  - orchestrator.regress -> regressor.fit
  - orchestrator.route -> ecmp.route
ports:
  learn: orchestrator.learn
  delay: orchestrator.delay
