"""Finding GPUs, leasing them, and running and judging a build's kernels."""
