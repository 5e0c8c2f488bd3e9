"""Changing what is stored: refiling, hiding, redacting, pruning and expiry."""
