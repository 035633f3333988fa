description: Choose customers within a vehicle's capacity and route them, for the highest profit after travel.
nodes:
  knapsack: {type: OSGA, population_size: 60, mutation_probability: 0.5}
  orchestrator: {type: ProfitableTour}
  salesman: {type: OSGA, population_size: 30, mutation_probability: 0.7}
connections:
  - orchestrator.choose -> knapsack.search
  - knapsack.evaluate -> orchestrator.evaluate_choices
  - orchestrator.route -> salesman.search
  - salesman.evaluate -> orchestrator.evaluate_orders
ports:
  solve: orchestrator.solve
