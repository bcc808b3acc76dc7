"""What the JSON run report calls itself. The version rises when a key changes its meaning or goes."""

SCHEMA = "hapweave-run-report"
SCHEMA_VERSION = 1
FREQUENCY_BINS = 50
WELL_IMPUTED = 0.8  # R2
