"""Annotated videos and the episodes drawn from them."""
