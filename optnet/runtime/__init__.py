"""What happens during a run: calls, seeds, events, workers and the journal."""
