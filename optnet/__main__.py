"""`python -m optnet`."""

from .cli import main

main()
