"""A goal's source folders: a reader for each format, and the search index."""
