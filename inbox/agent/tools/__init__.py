"""The tools that a Turn can call: built in, from plugins, and from MCP servers."""
