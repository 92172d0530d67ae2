"""Numba kernels on C-contiguous float32 arrays. They check neither shapes nor bounds."""
