"""Rules that turn gradients into steps. Each keeps its own state."""
