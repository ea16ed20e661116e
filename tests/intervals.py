"""How often oncourse looks for news during tests. A constant that has moved is an error.

A process that starts cold keeps the real intervals, as do those that a server or a worker starts.
"""

from unittest.mock import patch

# The page's one interval is that between its requests for news.
PAGE_SCRIPT = """
const realSetInterval = window.setInterval;
window.setInterval = (work, milliseconds) => realSetInterval(work, Math.min(milliseconds, 250));
"""


def shorten_for_runs():
    patch("oncourse.runtime.runner.POLL_SECONDS", 0.05).start()


def shorten_for_servers():
    patch("oncourse.web.server.TICK_SECONDS", 0.1).start()
