"""A person's own habits: setting them, and what their days add up to."""
