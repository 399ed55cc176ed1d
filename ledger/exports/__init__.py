"""Taking the record elsewhere: tables, MLflow, in-toto statements and git bundles."""
