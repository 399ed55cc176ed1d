"""Format 1's events: the envelope, a model for each type, and their bytes.

Models load on first use, since importing pydantic would double the start-up time of a command that only reads.
"""
