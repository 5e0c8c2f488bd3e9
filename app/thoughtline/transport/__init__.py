"""How messages arrive: bearer auth, limits, streamable HTTP, SSE and stdio."""
