"""Errors, safe output, threads and progress: what every layer uses."""
