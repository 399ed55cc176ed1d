"""Reuses the checkouts of a large repository, with nothing left from the last run."""
