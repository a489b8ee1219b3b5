"""The regression gate: `kbench check` and `kbench compare`."""
