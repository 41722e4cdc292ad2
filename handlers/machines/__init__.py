"""The machines that every subject has."""
