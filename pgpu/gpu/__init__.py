"""Host code that finds a GPU, launches kernels on it and checks them against the CPU."""
