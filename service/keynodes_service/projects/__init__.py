"""Projects: their limits, and the record of who changed what in them."""
