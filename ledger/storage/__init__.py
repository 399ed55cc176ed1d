"""Files and git: the ledger's repository, its lock, keys and tokens."""
