"""Initializers: they select the initial centers that every backend starts from."""
