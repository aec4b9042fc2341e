"""The records that users are given: descriptions, reports, predictions and metrics."""
