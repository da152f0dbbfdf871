"""Pictures, results, errors and the worker pool, on NumPy alone."""
