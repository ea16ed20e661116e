"""The typed records that every layer shares, and pure functions over text."""
