"""Measurements too slow or too timing-dependent for the tests. Run each with `python -m benchmarks.NAME`."""
