"""The `keynodes` command."""
