"""The rules and their queries. Every function reaches rows through the caller's workspace."""
