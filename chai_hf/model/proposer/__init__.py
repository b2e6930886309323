"""The local proposer: prompts, sampling and backends."""
