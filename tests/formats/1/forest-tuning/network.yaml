description: Tune a random forest's share of rows, share of columns and number of trees.
nodes:
  optimizer:
    type: Stepwise
  orchestrator:
    type: ForestTuning
    min_trees: 5
    max_trees: 5
  regressor:
    type: RandomForest
connections:
  - orchestrator.search -> optimizer.search
  - optimizer.evaluate -> orchestrator.evaluate
  - orchestrator.grow -> regressor.grow
ports:
  fit: orchestrator.fit
  suggest: regressor.suggest
