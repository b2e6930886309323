"""Proposer fine-tuning, cached proposals, the losses and the critic's trainer."""
