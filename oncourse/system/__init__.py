"""Threads, processes, files and secrets."""
