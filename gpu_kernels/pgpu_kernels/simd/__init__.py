"""The SIMD layer, which holds all of pgpu's LLVM vector code.

`operations` declares the thread-group operations, which `warp` implements for CUDA and `cpu` for a
CPU core. `rows` has the CPU's operations on array rows, for multi-source searches. `cpu` and `rows`
share the type and emitters of `vector`, and `lowering` registers every operation with Numba.
"""
