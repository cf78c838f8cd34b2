"""From a report or a failure to its cause."""
