description: Fits several regression networks side by side, and keeps each one's predictions for rows it never saw.
nodes:
  orchestrator: {type: ModelCreation}
  gaussian_process: {type: GaussianProcess}
  quadratic: {type: feature-selection, regressor: {degree: 2}}
  forest: {type: forest-tuning, orchestrator: {max_trees: 100, budget: {evaluations: 8, work: 3000000}}}
  mlp: {type: MonotoneMLP}
  steps: {type: StepRules}
connections:
  - orchestrator.regress -> gaussian_process.fit
  - orchestrator.regress -> quadratic.fit
  - orchestrator.regress -> forest.fit
  - orchestrator.regress -> mlp.fit
  - orchestrator.regress -> steps.fit
ports:
  create: orchestrator.create
