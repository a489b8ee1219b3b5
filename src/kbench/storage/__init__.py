"""The output directory: the plain files that are the record of a sweep."""
