"""From a typed table to the arrays that a network reads and learns to output."""
