"""Benchmarks beside peer programs. Run one as `python -m benchmarks.NAME`, or all as `python -m benchmarks`."""
