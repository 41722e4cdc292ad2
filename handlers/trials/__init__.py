"""Micro-randomised trials: whether a message helps."""
