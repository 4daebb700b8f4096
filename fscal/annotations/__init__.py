"""Every table and tool format, read into one record. `reader.read` is the way in."""
