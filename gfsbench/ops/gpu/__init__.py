"""The back end for NVIDIA GPUs: Triton kernels, and their first-use check."""
