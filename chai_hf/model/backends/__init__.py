"""The released path of `chai_hf.model.proposer.backends`."""
