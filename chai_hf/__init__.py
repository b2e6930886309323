"""A seller that haggles for its owner, learned offline from past chats."""
