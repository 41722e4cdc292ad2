"""Scores an agent's steps from their words, and fits that score to ordinary runs."""
