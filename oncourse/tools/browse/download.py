"""Downloads a URL: public addresses only, verified TLS, and size, time and redirect limits."""

import logging
import re
import socket
import ssl
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx2
from requests_hardened import ip_filter

from oncourse.records.awake import awake_timeout
from oncourse.records.errors import ToolError, describe
from oncourse.system.threads import in_thread
from oncourse.text.bounded import line
from oncourse.tools.browse import robots
from oncourse.tools.browse.domains import ALLOW_PRIVATE, Domains, PrivateHosts, host_of

MAX_REDIRECTS = 10
MAX_URL = 8_000
ROBOTS_SECONDS = 10

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; oncourse)",
    "Accept": "text/html, application/pdf, text/*;q=0.9, application/json;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip, deflate",
}
# "example.com:8080/a" has a port and no scheme.
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)

# A refusal is in the ledger; with no handler, Python would print it over the progress display.
ip_filter.logger.addHandler(logging.NullHandler())


class Download(NamedTuple):
    """What a site sent, and the URL that it came from after any redirects."""

    url: str
    content_type: str
    data: bytes


def public_address(host: str) -> str:
    """The address to connect to for `host`. Raises `ToolError` if it is not a public one."""
    try:
        address, _ = ip_filter.get_ip_address(host, 0, allow_loopback=False)
    except ip_filter.InvalidIPAddress:
        raise ToolError(
            f"{line(host, 80)} has a private or loopback address. Use a public site, or have a "
            f"person name this host in {ALLOW_PRIVATE}"
        ) from None
    except socket.gaierror:
        raise ToolError(f"no host is named {line(host, 80)}. Check the URL") from None
    return str(address)


def _is_private(host: str) -> bool:
    try:
        ip_filter.get_ip_address(host, 0, allow_loopback=False)
    except ip_filter.InvalidIPAddress:
        return True
    except socket.gaierror:
        return False  # Only the proxy may know the name.
    return False


class _Guarded(httpx2.AsyncBaseTransport):
    """Checks each request, a redirect's too, and connects to the very address that it checked.

    A proxy is given the host's name instead, since it needs that to route the request.
    """

    def __init__(self, domains: Domains, private: PrivateHosts) -> None:
        self._domains, self._private = domains, private
        self._routes: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, host = request.url, host_of(request.url)
        if url.scheme not in ("http", "https"):
            raise ToolError("only http and https are fetched. Use a web address")
        if not host or not 0 <= (url.port or 0) <= 65_535:
            raise ToolError("it has no valid host and port. Check the URL")
        if url.userinfo:
            raise ToolError("it has a user name or password. Use a URL with neither")
        if objection := self._domains.objection(url):
            raise ToolError(f"{objection}. Use another site")
        proxy = _proxy_for(url)
        address = None if host in self._private else await in_thread(public_address, host)
        if proxy and not address and await in_thread(_is_private, host):
            # A person allowed this machine's network. To the proxy, the name would mean its own.
            proxy = None
        if address and not proxy:
            request = httpx2.Request(
                request.method,
                url.copy_with(host=address),
                headers=request.headers,
                extensions={**request.extensions, "sni_hostname": host},
            )
        if proxy not in self._routes:
            # Made in a thread, since it loads certificates.
            self._routes[proxy] = await in_thread(_transport, proxy)
        return await self._routes[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for each in self._routes.values():
            await each.aclose()


def _proxy_for(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _transport(proxy: str | None) -> httpx2.AsyncHTTPTransport:
    # A pool keys connections by address, so it would reuse one verified for another host name.
    limits = httpx2.Limits(max_keepalive_connections=0)
    try:
        return httpx2.AsyncHTTPTransport(limits=limits, proxy=proxy)
    except (ImportError, ValueError, httpx2.InvalidURL):
        # The error would show the proxy's password.
        raise ToolError(
            "the proxy in the environment cannot be used. Have a person set an http:// one"
        ) from None


@dataclass(frozen=True)
class Downloader:
    """`seconds` is for a whole download, and `max_bytes` is for its body once decompressed."""

    domains: Domains
    private: PrivateHosts
    seconds: float
    max_bytes: int
    rules: robots.Robots | None = None

    async def get(self, url: str) -> Download:
        """Download a URL. Raises only `ToolError`: an HTTP status error could pause the run."""
        hops: list[httpx2.URL] = []
        try:
            transport = _Guarded(self.domains, self.private)
            async with (
                awake_timeout(self.seconds),
                httpx2.AsyncClient(transport=transport, headers=_HEADERS, timeout=None) as client,
            ):
                return await self._follow(client, _as_url(url), hops)
        except TimeoutError:
            problem = f"it is past the time limit of {self.seconds:g} s. Use another source"
        except ToolError as error:
            problem = str(error)
        except (httpx2.InvalidURL, UnicodeError):
            problem = "it is not a valid URL. Check it"
        except (httpx2.HTTPError, OSError) as error:
            problem = f"{_trouble(error)}. Use another source"
        moved = f", which redirects to {line(str(hops[-1]), 100)}" if hops else ""
        raise ToolError(f"Cannot fetch {line(url, 100)}{moved}: {problem}.")

    async def _follow(
        self, client: httpx2.AsyncClient, url: httpx2.URL, hops: list[httpx2.URL]
    ) -> Download:
        request = client.build_request("GET", url)
        # Not `follow_redirects`, which reads each redirect's body whole, whatever its size.
        while len(hops) <= MAX_REDIRECTS:
            if self.rules and not await self.rules.allow(
                request.url, partial(self._robots, client)
            ):
                raise ToolError("the site's robots.txt does not allow it. Use another source")
            async with aclosing(await client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return await self._read(response)
            request = response.next_request
            hops.append(request.url)
        raise ToolError(f"it is past the limit of {MAX_REDIRECTS} redirects. Use another source")

    async def _robots(self, client: httpx2.AsyncClient, url: httpx2.URL) -> str:
        """A site's rules. If they cannot be had, the page's own download says what is wrong."""
        with suppress(ToolError, TimeoutError, OSError, UnicodeError, httpx2.HTTPError):
            async with awake_timeout(min(ROBOTS_SECONDS, self.seconds / 2)):
                plain = replace(self, rules=None, max_bytes=robots.MAX_BYTES)
                return (await plain._follow(client, url, [])).data.decode("utf-8-sig", "replace")
        return ""

    async def _read(self, response: httpx2.Response) -> Download:
        if not response.is_success:
            status = response.status_code
            said = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip()
            raise ToolError(f"the site answered {said}. Use another source")
        too_big = f"it is past the size limit of {self.max_bytes / 10**6:g} MB. Use another source"
        if int(response.headers.get("content-length", 0)) > self.max_bytes:
            raise ToolError(too_big)
        data = bytearray()
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) > self.max_bytes:
                raise ToolError(too_big)
        url = str(response.url.copy_with(fragment=None))
        return Download(url, response.headers.get("content-type", ""), bytes(data))


def _as_url(typed: str) -> httpx2.URL:
    if len(typed) > MAX_URL:
        raise ToolError(f"it is past the limit of {MAX_URL:,} characters. Use a shorter URL")
    if not (typed := typed.strip().strip("<>")):
        raise ToolError("the URL is blank. Give a web address")
    return httpx2.URL(typed if _SCHEME.match(typed) else f"https://{typed.removeprefix('//')}")


def _trouble(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its TLS certificate failed verification ({describe(cause, 150)})"
        cause = cause.__cause__ or cause.__context__
    return f"the download failed ({describe(error, 150)})"
