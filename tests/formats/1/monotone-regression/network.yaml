description: Fit a model that only rises, or only falls, with the columns named, and say how that is known.
nodes:
  orchestrator:
    type: MonotoneRegression
  regressor:
    type: MonotoneMLP
connections:
  - orchestrator.regress -> regressor.fit
ports:
  fit: orchestrator.fit
