"""What can be said against a cell before it is built. Each check takes a Subject and yields findings."""
