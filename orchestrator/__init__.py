"""Build a matrix of ROCm configurations. The supported Python interface is `orchestrator.api`."""
