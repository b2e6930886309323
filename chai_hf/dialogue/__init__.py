"""What a negotiation is: turns, prices, the state so far, legal moves and the owner's rules. No torch."""
