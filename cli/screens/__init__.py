"""How views look in a terminal. Loaded only when one is printed, since rich is slow to import."""
