"""Helpers that every layer may import. They import no other kbench package."""
