"""The number of pairs of edges that cross, on the CPU and the GPU."""
