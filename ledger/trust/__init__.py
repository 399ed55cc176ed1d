"""The trust core, with no I/O: signatures, what a commit may hold, the chain, then the rules. Start at `replay`."""
