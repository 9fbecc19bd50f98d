"""`python -m clearecho.launch` is the `clearecho` command."""

from clearecho.launch.cli import main

main()
