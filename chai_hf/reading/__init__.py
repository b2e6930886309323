"""Text to a reading: its amounts, what the writer means, and the facts that answer them."""
