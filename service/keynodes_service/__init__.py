"""The HTTP service and its SQL store."""
