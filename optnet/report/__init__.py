"""Results and networks shown to people: terminal, HTML report and diagrams."""
