"""A trained model: its variants, its predictions and its file."""
