"""Processes that run jobs: the embedded pool and the Celery app."""
