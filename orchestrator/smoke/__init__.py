"""Finding GPUs, and running and judging kernels on them."""
