description: Choose a table's columns with a genetic algorithm, and fit a linear model to them.
nodes:
  selector:
    type: OSGA
    budget:
      stagnation: 3000
  orchestrator:
    type: FeatureSelection
  regressor:
    type: RandomForest
    trees: 5
connections:
  - orchestrator.search -> selector.search
  - selector.evaluate -> orchestrator.evaluate
  - orchestrator.regress -> regressor.fit
ports:
  fit: orchestrator.fit
