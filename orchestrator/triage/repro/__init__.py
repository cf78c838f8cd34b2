"""From a bug report to the set-up that it describes, and from there to cells."""
