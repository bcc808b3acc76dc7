"""Benchmarks beside peer programs. Run one as `python -m benchmarks.NAME`, all as `python -m benchmarks`."""
