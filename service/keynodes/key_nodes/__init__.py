"""Finding the inputs that matter, and reporting them."""
