"""Rules for which domains a run may read, and which hosts may have private addresses."""

import ipaddress
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from httpx2 import URL, InvalidURL

from oncourse.records.errors import InputError
from oncourse.records.goal import Goal
from oncourse.text.bounded import line

ALLOW_PRIVATE = "ONCOURSE_ALLOW_PRIVATE"

_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")


def host_of(url: URL | str) -> str:
    """The host in the one form that rules compare, or "" if there is none."""
    try:
        host = URL(url).raw_host.decode().lower().removesuffix(".")
    except (InvalidURL, ValueError):
        return ""
    with suppress(ValueError):
        return str(ipaddress.ip_address(host))
    return host if _NAME.fullmatch(host) else ""


def _hosts(typed: Iterable[str], setting: str) -> list[str]:
    """The hosts in entries as people type or paste them."""
    hosts = []
    for word in re.findall(r"[^\s,;]+", " ".join(typed)):
        rest = word.strip("<>\"'").split("://", 1)[-1].lstrip("*.@")
        site, _, path = rest.partition("/")
        bare_ipv6 = site.count(":") > 1 and "[" not in site
        if not (host := host_of(f"//[{site}]" if bare_ipv6 else f"//{site}")):
            raise InputError(
                f"{setting} has {line(word, 80)!r}, which is not a domain. "
                "Write one like example.com, which covers its subdomains too."
            )
        if path.strip("/*"):
            raise InputError(
                f"{setting} has {line(word, 80)!r}, but a rule covers a whole site, never a path "
                f"or a range. Write {host} if you mean all of it."
            )
        hosts.append(host)
    return hosts


def _within(host: str, domains: Iterable[str]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)


@dataclass(frozen=True)
class Domains:
    """A goal's `allow_domains` and `deny_domains`."""

    allowed: Sequence[str]
    denied: Sequence[str]

    @classmethod
    def of(cls, goal: Goal) -> "Domains":
        """Raises `InputError` for an entry that is not a domain."""

        def sites(key: str) -> list[str]:
            # Whoever writes www.example.com means the site.
            hosts = _hosts(getattr(goal, key), f"The goal's `{key}`")
            return [re.sub(r"^www\.(?=.+\.)", "", host) for host in hosts]

        return cls(sites("allow_domains"), sites("deny_domains"))

    def objection(self, url: URL | str) -> str:
        """Why the goal rules `url` out, or "" if it does not."""
        host = host_of(url)
        if _within(host, self.denied) or (self.denied and not host):
            return f"the goal denies {line(', '.join(self.denied), 150)}"
        if self.allowed and not _within(host, self.allowed):
            return f"the goal allows only {line(', '.join(self.allowed), 150)}"
        return ""


@dataclass(frozen=True)
class PrivateHosts:
    """The hosts that may have a private address: those `named`, or `every` one."""

    named: Sequence[str] = ()
    every: bool = False

    @classmethod
    def of(cls, given: bool | str | Sequence[str] | None) -> "PrivateHosts":
        """From `allow_private=`, or else the environment, which no goal, model or page can set."""
        setting = "`allow_private`"
        if given is None:
            setting, typed = ALLOW_PRIVATE, os.environ.get(ALLOW_PRIVATE, "").strip()
            yes_or_no = dict.fromkeys(["1", "true", "yes", "on", "all", "*"], True)
            yes_or_no |= dict.fromkeys(["0", "false", "no", "off"], False)
            given = yes_or_no.get(typed.lower(), typed)
        if isinstance(given, bool):
            return cls(every=given)
        return cls(_hosts([given] if isinstance(given, str) else given, setting))

    def __contains__(self, host: str) -> bool:
        return self.every or _within(host, self.named)
