"""The disposable SQLite index, and everything that is read from it.

A view's fields are the keys of its command's JSON, so they are part of the public interface.
"""
