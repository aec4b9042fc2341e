"""Counts what a model is asked and what it answers, and compares the counts with training."""
