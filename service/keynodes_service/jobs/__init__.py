"""Training jobs. The SQL row is the truth; a message only wakes a worker."""
