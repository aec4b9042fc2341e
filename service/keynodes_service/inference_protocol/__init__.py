"""The Open Inference Protocol under `/v2`, with its binary tensor extension."""
