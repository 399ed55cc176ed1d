"""The `Ledger` object, its methods grouped by subject, and the audit that needs no such object."""
