"""Reads files of signals, as JSON or as a table, into one history in order of arrival."""
