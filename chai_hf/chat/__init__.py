"""A chat model: one client, and its three jobs (read, write, check)."""
