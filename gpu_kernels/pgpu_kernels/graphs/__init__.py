"""Passes over a graph's edges and nodes, and the kernels that run them."""
