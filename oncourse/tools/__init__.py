"""The tools that oncourse supplies: model executors are given them, and functions call them."""

from oncourse.tools.sources import read, search
from oncourse.tools.web import fetch, web_search, web_tools

__all__ = ["fetch", "read", "search", "web_search", "web_tools"]
