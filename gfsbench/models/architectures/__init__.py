"""Models that define their own layer stack, with one module for each paper."""
