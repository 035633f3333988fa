description: Routes demands over links so that every used path meets its delay bound.
nodes:
  router:
    type: FlowDeviation
  delay:
    type: StandardDelay
connections:
  - router.delay -> delay.delay
ports:
  route: router.route
  delay: delay.delay
