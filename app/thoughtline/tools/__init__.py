"""The MCP surface: tools, resources and prompts, as thin adapters over `core`."""
