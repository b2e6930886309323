"""A chat model: one client, and the jobs that it is given."""
