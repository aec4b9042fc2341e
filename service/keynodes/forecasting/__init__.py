"""Forecasts from one network over all of a table's series."""
