"""Finds derived inputs, such as `water / cement`. `search.py` is the place to begin."""
