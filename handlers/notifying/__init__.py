"""The destinations that the coach adds: people's phones, and the operator's."""
