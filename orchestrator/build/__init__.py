"""From a cell to its source, commands and Dockerfile."""
