"""The proposer's examples and its fine-tuning."""
