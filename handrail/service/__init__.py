"""The HTTP service and the agent tools. Both need an extra, so nothing is imported here."""
