"""Agent and Run: the one place where the parts are put together."""
