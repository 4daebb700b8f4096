"""Backbone features of clips, through a cache on disk."""

from fscal.features.digest import as_searched, content_digest
from fscal.features.extract import Extractor
from fscal.features.store import cache_folder

__all__ = ["Extractor", "as_searched", "cache_folder", "content_digest"]
