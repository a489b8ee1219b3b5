"""One loader for each kind of dataset."""
