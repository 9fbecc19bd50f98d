"""The papers' experiments, each written up as a report."""
