"""Verify, explain and scenarios, for any machine."""
