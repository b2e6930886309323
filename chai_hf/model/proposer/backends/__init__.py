"""Ways to run the language model over a tree of tokens: a context's lines, with the replies as leaves."""
