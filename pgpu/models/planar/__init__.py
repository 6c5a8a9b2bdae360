"""Planar growth, and its engines on the CPU and the GPU."""
