"""Joining chunks into one file, record by record and without decoding what does not change."""
