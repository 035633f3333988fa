description: How far traffic can grow, which upgrades carry it at the least cost, and which failures it survives.
nodes:
  planner:
    type: CapacityPlanning
  optimizer:
    description: Finds the inputs at which an evaluator's outputs meet goals. Connect the evaluator to the port `evaluate`.
    nodes:
      orchestrator:
        type: ParameterOptimization
      searcher:
        type: Bisection
    connections:
      - orchestrator.search -> searcher.search
      - searcher.evaluate -> orchestrator.score
    ports:
      optimize: orchestrator.optimize
      evaluate: orchestrator.evaluate
  routing:
    description: Routes demands over links so that every used path meets its delay bound.
    nodes:
      router:
        type: FlowDeviation
        effort: 0.0
      delay:
        type: StandardDelay
    connections:
      - router.delay -> delay.delay
    ports:
      route: router.route
      delay: delay.delay
connections:
  - planner.optimize -> optimizer.optimize
  - optimizer.evaluate -> planner.evaluate
  - planner.route -> routing.route
ports:
  plan: planner.plan
