"""The config, the critic and the proposer."""
