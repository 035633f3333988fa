description: From a table of measurements, finds the inputs that give the outputs wanted.
nodes:
  orchestrator: {type: OptimizationAnalysis}
  creation: {type: model-creation}
  selection: {type: model-subset-selection}
  optimization: {type: parameter-optimization}
connections:
  - orchestrator.create -> creation.create
  - orchestrator.select -> selection.select
  - orchestrator.optimize -> optimization.optimize
  - optimization.evaluate -> orchestrator.evaluate
ports:
  analyse: orchestrator.analyse
