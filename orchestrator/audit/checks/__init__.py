"""Judging the facts. Each check returns findings."""
