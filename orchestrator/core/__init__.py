"""The vocabulary that every stage shares."""
