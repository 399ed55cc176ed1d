"""A folder for the evaluator's PYTHONPATH."""
