"""The coach's own tables, and all their SQL."""
