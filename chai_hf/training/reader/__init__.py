"""The reader's examples and its training."""
