"""Other processes and machines that share the maps of a run. Nothing here changes a result."""
