"""Answering from trained models."""

from keynodes_service.predictions.fast import fast_path, lifespan

__all__ = ["fast_path", "lifespan"]
