"""BM25 search over an inverted index that is kept in ordinary tables."""
