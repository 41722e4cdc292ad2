"""Answering the person, and knowing when a human should."""
