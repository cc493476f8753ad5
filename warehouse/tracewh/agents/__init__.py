"""The MCP server. `server` describes the tools, and two `workers` answer them, with `analyses` and `queries`."""
