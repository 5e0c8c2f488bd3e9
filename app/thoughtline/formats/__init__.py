"""Readers and writers of files, and the way between them and the store."""
