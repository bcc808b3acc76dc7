"""Filling missing calls, the codecs and the archive."""
