"""All that a model does around a forward pass: gaps, warnings, intervals, effects, scores."""
