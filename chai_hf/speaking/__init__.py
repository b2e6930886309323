"""A move to a sentence: answers, plain phrases, the guard on wording and the proposer's script."""
