"""Planar growth: its random stream, its CUDA kernels, and the code that they share with the CPU."""
