"""The built-in backends. They import `kbench.contract` and no other module of the harness."""
