"""The typed records and the errors that every layer shares."""
