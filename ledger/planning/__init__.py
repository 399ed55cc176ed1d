"""Running plans and campaigns."""
