"""Simulating arrays and reads, and scoring imputed calls."""
