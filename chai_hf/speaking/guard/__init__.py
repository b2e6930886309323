"""What a reply may not say: one list of checks by code, and one check on meaning by a model."""
