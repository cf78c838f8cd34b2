"""Where commands run: a Docker container, or the host."""
