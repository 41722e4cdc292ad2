"""The checks that `handrail verify` runs. `handrail/review/verify.py` lists them."""
