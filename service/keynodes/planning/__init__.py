"""Checks a job against its table, and settles the task and the columns before any training."""

from keynodes.planning.plan import Plan

__all__ = ["Plan"]
