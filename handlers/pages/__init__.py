"""The coach's pages and routes."""
