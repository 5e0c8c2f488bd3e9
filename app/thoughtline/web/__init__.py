"""The pages on which people read, follow and curate what their assistants recorded."""
