"""Shared infrastructure of numba kernels: compilation, SIMD, random numbers and threads."""
