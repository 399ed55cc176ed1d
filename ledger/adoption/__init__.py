"""From accepted to adopted: branches built from frozen evidence, and checks that hold a merge to it."""
