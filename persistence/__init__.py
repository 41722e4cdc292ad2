"""One store contract, on SQLite and PostgreSQL."""
