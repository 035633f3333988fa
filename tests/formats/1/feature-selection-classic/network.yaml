description: Feature selection as in the paper, with a plain OSGA and the validation MAE plus a size penalty.
nodes:
  selector:
    type: OSGA
    population_size: 100
  orchestrator:
    type: FeatureSelection
    estimate: validation
    size_penalty: 0.004
    warm_start: false
  regressor:
    type: OLS
connections:
  - orchestrator.search -> selector.search
  - selector.evaluate -> orchestrator.evaluate
  - orchestrator.regress -> regressor.fit
ports:
  fit: orchestrator.fit
