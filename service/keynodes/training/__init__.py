"""Fitting networks to encoded arrays."""
