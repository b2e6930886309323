"""A model of a log's buyers, and the dialogues that it imagines."""
