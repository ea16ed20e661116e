"""LangChain tools and MCP servers as oncourse tools."""
