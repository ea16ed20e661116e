"""The tools that oncourse supplies: model executors are given them, and functions call them."""

from oncourse.tools.files import read_file, write_file
from oncourse.tools.sources import read, search, search_new
from oncourse.tools.terminal import shell
from oncourse.tools.web import fetch, web_search, web_tools

__all__ = [
    "fetch",
    "read",
    "read_file",
    "search",
    "search_new",
    "shell",
    "web_search",
    "web_tools",
    "write_file",
]
