"""Remembers what each site's robots.txt allows."""

from collections.abc import Awaitable, Callable

import httpx2
from protego import Protego

AGENT = "oncourse"
# A longer file counts as none. RFC 9309 asks that this much be read.
MAX_BYTES = 512_000


class Robots:
    """The rules of the sites that have been visited."""

    def __init__(self) -> None:
        self._rules: dict[httpx2.URL, Protego] = {}

    async def allow(self, url: httpx2.URL, read: Callable[[httpx2.URL], Awaitable[str]]) -> bool:
        """`read` gives the text at a URL, or none if the site has no rules to give."""
        # By the whole URL: one that is refused, as for a password, must not stand for its site.
        if (rules := url.copy_with(raw_path=b"/robots.txt", fragment=None)) not in self._rules:
            self._rules[rules] = Protego.parse(await read(rules))
        return self._rules[rules].can_fetch(str(url), AGENT)
