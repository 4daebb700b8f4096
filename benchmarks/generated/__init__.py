"""Tracks of drawn figures, one for each kind of footage: `python -m benchmarks.generated FOLDER`."""
