"""Files to dialogues, and dialogues to transitions and rewards."""
