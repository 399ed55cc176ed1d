"""Runnable examples, shipped with the package."""
