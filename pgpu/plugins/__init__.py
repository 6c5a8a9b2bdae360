"""Load, fingerprint and run a user's models and measures."""
