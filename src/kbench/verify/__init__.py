"""The conformance suite behind `kbench verify`."""
