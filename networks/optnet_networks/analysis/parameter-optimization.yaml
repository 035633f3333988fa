description: Finds the inputs at which an evaluator's outputs meet goals. Connect the evaluator to the port `evaluate`.
nodes:
  orchestrator: {type: ParameterOptimization}
  searcher: {type: OSGA}
connections:
  - orchestrator.search -> searcher.search
  - searcher.evaluate -> orchestrator.score
ports:
  optimize: orchestrator.optimize
  evaluate: orchestrator.evaluate
