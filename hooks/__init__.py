"""Hook scripts and a CI workflow, for targets and hosts."""
