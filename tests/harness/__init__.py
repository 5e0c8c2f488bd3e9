"""Real databases, real server processes and real clients, behind a synchronous interface."""
