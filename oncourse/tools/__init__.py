"""The tools that oncourse supplies: model executors are given them, and functions call them."""

from oncourse.tools.sources import read, search

__all__ = ["read", "search"]
