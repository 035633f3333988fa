"""What happens during a run: calls, maps, seeds and events."""
