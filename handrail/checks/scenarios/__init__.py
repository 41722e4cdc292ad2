"""Scenarios: stories of signals and time, with what should come of them."""
