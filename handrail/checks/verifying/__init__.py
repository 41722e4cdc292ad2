"""The checks that `handrail verify` runs. `handlers/review/verify.py` lists them."""
