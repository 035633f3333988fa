description: How far traffic can grow, which upgrades carry it at the least cost, and which failures it survives.
nodes:
  planner: {type: CapacityPlanning}
  optimizer: {type: parameter-optimization, searcher: Bisection}
  routing:    # for another delay model: routing.delay=PriorityQueue, or routing.delay=delay-model
    type: routing
    router: {type: FlowDeviation, effort: 0}    # any feasible routing settles a question
connections:
  - planner.optimize -> optimizer.optimize
  - optimizer.evaluate -> planner.evaluate
  - planner.route -> routing.route
ports:
  plan: planner.plan
