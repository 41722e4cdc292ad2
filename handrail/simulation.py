"""Seeded personas to try a profile on. They show how the controller behaves, not that it helps."""

from handrail.handlers.simulation.cohort import Cohort, simulate
from handrail.handlers.simulation.life import Life
from handrail.handlers.simulation.summary import Summary

__all__ = ["Cohort", "Life", "Summary", "simulate"]
