description: From a table of measurements, finds the inputs that give the outputs wanted.
nodes:
  orchestrator:
    type: OptimizationAnalysis
  creation:
    description: Fits several regression networks side by side, and keeps each one's predictions for rows it never saw.
    nodes:
      orchestrator:
        type: ModelCreation
      gaussian_process:
        type: GaussianProcess
      quadratic:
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
            degree: 2
        connections:
          - orchestrator.search -> selector.search
          - selector.evaluate -> orchestrator.evaluate
          - orchestrator.regress -> regressor.fit
        ports:
          fit: orchestrator.fit
      forest:
        description: Tune a random forest's share of rows, share of columns and number of trees.
        nodes:
          optimizer:
            type: Stepwise
          orchestrator:
            type: ForestTuning
            max_trees: 100
            budget:
              evaluations: 8
              work: 3000000.0
          regressor:
            type: RandomForest
        connections:
          - orchestrator.search -> optimizer.search
          - optimizer.evaluate -> orchestrator.evaluate
          - orchestrator.grow -> regressor.grow
        ports:
          fit: orchestrator.fit
          suggest: regressor.suggest
      mlp:
        type: MonotoneMLP
      steps:
        type: StepRules
    connections:
      - orchestrator.regress -> gaussian_process.fit
      - orchestrator.regress -> quadratic.fit
      - orchestrator.regress -> forest.fit
      - orchestrator.regress -> mlp.fit
      - orchestrator.regress -> steps.fit
    ports:
      create: orchestrator.create
  selection:
    description: Searches subsets of models for the one under which optimizing works best on held-out rows.
    nodes:
      orchestrator:
        type: SubsetSelection
      selector:
        type: Exhaustive
    connections:
      - orchestrator.search -> selector.search
      - selector.evaluate -> orchestrator.evaluate
    ports:
      select: orchestrator.select
  optimization:
    description: Finds the inputs at which an evaluator's outputs meet goals. Connect the evaluator to the port `evaluate`.
    nodes:
      orchestrator:
        type: ParameterOptimization
      searcher:
        type: OSGA
    connections:
      - orchestrator.search -> searcher.search
      - searcher.evaluate -> orchestrator.score
    ports:
      optimize: orchestrator.optimize
      evaluate: orchestrator.evaluate
connections:
  - orchestrator.create -> creation.create
  - orchestrator.select -> selection.select
  - orchestrator.optimize -> optimization.optimize
  - optimization.evaluate -> orchestrator.evaluate
ports:
  analyse: orchestrator.analyse
