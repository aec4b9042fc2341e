"""Networks that size themselves and find the few inputs that matter."""
