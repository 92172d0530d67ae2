"""The CPU back end: Numba kernels, and the choice between oneDNN and torch for matmul."""
