"""Sessions and their steps: the rows, who may see them, and what they add up to."""
