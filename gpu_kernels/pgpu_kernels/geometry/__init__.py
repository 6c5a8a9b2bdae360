"""Exact predicates on the growth lattice, occlusion bounds, and crossing-count kernels."""
