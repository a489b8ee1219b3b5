"""The speed gate: times the working tree against a git ref."""
