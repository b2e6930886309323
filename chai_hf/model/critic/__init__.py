"""The critic: its networks, what they see, and its scores."""
