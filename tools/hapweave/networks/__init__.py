"""The torch modules and their training."""
