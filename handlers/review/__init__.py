"""What `explain` and `verify` know of the coach."""
