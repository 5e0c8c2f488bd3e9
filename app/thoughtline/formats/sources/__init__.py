"""Readers of what a team already knows. They run where the files are, and give archive entries."""
