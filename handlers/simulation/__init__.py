"""Simulated people and agents. `handrail.simulation` has the public names."""
