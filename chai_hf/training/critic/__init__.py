"""The critic's trainer, and the table of transitions that it learns from."""
