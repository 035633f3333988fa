description: Run several regressors side by side, rank them on the same folds, and deliver the best.
nodes:
  orchestrator:
    type: ModelSelection
    folds: 2
  linear:
    description: Choose a table's columns with a genetic algorithm, and fit a linear model to them.
    nodes:
      selector:
        type: OSGA
        budget:
          stagnation: 3000
      orchestrator:
        type: FeatureSelection
      regressor:
        type: OLS
    connections:
      - orchestrator.search -> selector.search
      - selector.evaluate -> orchestrator.evaluate
      - orchestrator.regress -> regressor.fit
    ports:
      fit: orchestrator.fit
  elastic-net:
    type: ElasticNet
  forest:
    description: Tune a random forest's share of rows, share of columns and number of trees.
    nodes:
      optimizer:
        type: Stepwise
      orchestrator:
        type: ForestTuning
      regressor:
        type: RandomForest
    connections:
      - orchestrator.search -> optimizer.search
      - optimizer.evaluate -> orchestrator.evaluate
      - orchestrator.grow -> regressor.grow
    ports:
      fit: orchestrator.fit
      suggest: regressor.suggest
  boosting:
    type: SklearnRegressor
    estimator: HistGradientBoostingRegressor
connections:
  - orchestrator.regress -> linear.fit
  - orchestrator.regress -> elastic-net.fit
  - orchestrator.regress -> forest.fit
  - orchestrator.regress -> boosting.fit
ports:
  fit: orchestrator.fit
