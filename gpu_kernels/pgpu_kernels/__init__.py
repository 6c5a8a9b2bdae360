"""The CUDA kernels, and the compiled functions and SIMD layer that they share with the CPU."""
