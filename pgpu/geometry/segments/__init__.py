"""Find the intersecting pairs among many segments."""
