"""A new version of a model from new rows, without forgetting the old ones.

A small committee learns from old and new rows afresh. It alone is scored and finds the key nodes.
The old network then learns briefly from all the rows, and joins it.
"""
