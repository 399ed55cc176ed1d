"""Programs and models as researchers: the worker that serves them, and what they are asked."""
