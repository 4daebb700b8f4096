"""The features of clips: backbones, extraction, and the cache on disk."""
