description: Searches subsets of models for the one under which optimizing works best on held-out rows.
nodes:
  orchestrator: {type: SubsetSelection}
  selector: {type: Exhaustive}
connections:
  - orchestrator.search -> selector.search
  - selector.evaluate -> orchestrator.evaluate
ports:
  select: orchestrator.select
