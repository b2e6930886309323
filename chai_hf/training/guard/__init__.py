"""The guard's examples and its training."""
