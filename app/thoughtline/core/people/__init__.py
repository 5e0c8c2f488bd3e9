"""How people join a workspace and leave it."""
