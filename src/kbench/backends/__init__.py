"""Describes backends, imports them and calls them."""
