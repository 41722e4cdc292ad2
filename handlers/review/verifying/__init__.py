"""The checks that `verify` runs on the coach."""
