"""What a trial shows. Only `estimators` and `power` need NumPy and SciPy."""
