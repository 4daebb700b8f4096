"""Hits, their merging and padding, and a writer for each export."""
