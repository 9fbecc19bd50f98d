"""Benchmarks. Each module's `run()` prints ratios that it measures side by side."""
