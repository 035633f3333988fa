description: Run several regressors side by side, rank them on the same folds, and deliver the best.
nodes:
  orchestrator: {type: ModelSelection}
  linear: {type: feature-selection}
  elastic-net: {type: ElasticNet}
  forest: {type: forest-tuning}
  boosting: {type: SklearnRegressor, estimator: HistGradientBoostingRegressor}
connections:
  - orchestrator.regress -> linear.fit
  - orchestrator.regress -> elastic-net.fit
  - orchestrator.regress -> forest.fit
  - orchestrator.regress -> boosting.fit
ports:
  fit: orchestrator.fit
