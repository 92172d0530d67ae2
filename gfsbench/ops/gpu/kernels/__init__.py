"""Triton kernels. They read contiguous arrays, check no shapes, and calculate in float32.

Upper-case parameters are compile-time constants, and block sizes are powers of two.
An argument that is None removes the code that reads it. Array offsets are 64-bit.
Loops with a variable end use `while`, since Triton's interpreter cannot always run them as `for`.
"""
