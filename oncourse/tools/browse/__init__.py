"""Searching the web and downloading pages."""
