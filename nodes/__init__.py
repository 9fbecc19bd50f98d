"""One thin module for each process. Each has a `run(settings, node)`."""
