"""Seeded personas to try a profile on. They show how the controller behaves, not that it helps."""

from handrail.simulation.cohort import Cohort, simulate
from handrail.simulation.life import Life
from handrail.simulation.summary import Summary

__all__ = ["Cohort", "Life", "Summary", "simulate"]
