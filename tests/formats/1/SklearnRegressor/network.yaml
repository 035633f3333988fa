nodes:
  SklearnRegressor:
    type: SklearnRegressor
    estimator: Ridge
connections: []
ports:
  fit: SklearnRegressor.fit
