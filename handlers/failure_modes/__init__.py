"""The failure modes, each a table with its numbers and wording beside it."""
