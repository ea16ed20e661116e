"""The tools that oncourse supplies: model executors are given them, and functions call them."""

from oncourse.tools.file_tools import read_file, write_file
from oncourse.tools.shell_tool import shell
from oncourse.tools.source_tools import grep, list_sources, outline, query, read, search, search_new
from oncourse.tools.web_tools import fetch, web_search, web_tools

__all__ = [
    "fetch",
    "grep",
    "list_sources",
    "outline",
    "query",
    "read",
    "read_file",
    "search",
    "search_new",
    "shell",
    "web_search",
    "web_tools",
    "write_file",
]
