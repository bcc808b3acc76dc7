"""Training a region, the model file, and imputing with it."""
