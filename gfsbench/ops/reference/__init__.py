"""Every operation in standard torch, for any device. The kernels are checked against these."""
