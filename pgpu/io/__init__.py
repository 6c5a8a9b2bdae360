"""Networks to and from files."""
