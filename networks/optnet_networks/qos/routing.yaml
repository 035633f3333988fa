description: Routes demands over links so that every used path meets its delay bound.
nodes:
  router: {type: FlowDeviation}
  delay: {type: StandardDelay}    # M/M/1, or BPR on roads; also MM1, PriorityQueue, BPR
connections:
  - router.delay -> delay.delay
ports:
  route: router.route
  delay: delay.delay
