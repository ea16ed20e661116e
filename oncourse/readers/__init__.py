"""Turning a file into text: a reader for each kind of file."""
