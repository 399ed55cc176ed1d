"""A language model as a researcher. It is a program like any other that the worker runs, and holds no key or token."""
