"""The `ledger` command. It parses, calls the library and prints; it holds no rules."""
