"""Running evaluators and reading what they print."""
