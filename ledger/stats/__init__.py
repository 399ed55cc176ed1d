"""Statistics, with no I/O and no ledger. They advise; they never decide."""
