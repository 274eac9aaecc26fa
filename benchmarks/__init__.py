"""Measurements of speed and accuracy. Run them from the project's root, as `python -m benchmarks.NAME`."""
