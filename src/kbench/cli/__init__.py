"""The command line. Each command has one module, with `add_arguments` and `run`."""
