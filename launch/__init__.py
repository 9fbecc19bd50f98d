"""The command line, and the starting and stopping of a chain of nodes."""
