"""A person's days: what they did, what it adds up to, and what is on offer."""
