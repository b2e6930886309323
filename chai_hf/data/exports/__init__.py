"""A platform's files to dialogues."""
