"""The subcommands. Each module registers its arguments, and imports the rest only when it runs."""
