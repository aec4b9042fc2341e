"""Whether a served model has gone wrong, and whether another version would do better."""
