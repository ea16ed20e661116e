"""A user's compiled LangGraph graph as an executor."""
