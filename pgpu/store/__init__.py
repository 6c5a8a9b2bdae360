"""The on-disk results of a sweep, and the tables built from them. Reading needs no user code."""
