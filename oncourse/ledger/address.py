"""Parses a home's address: a folder, or a Postgres URL whose password is stored separately."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from oncourse.records.errors import InputError
from oncourse.system.secrets import guard

# `Path` folds the two slashes into one, and SQLAlchemy's URLs name a driver.
_POSTGRES = re.compile(r"(?is)postgres(?:ql)?(?:\+\w+)?://?(.*)")
# Another kind of address, or a mistyped, quoted or prefixed URL. None is taken as a folder.
_OTHER = re.compile(r"(?i)(?![/.~]).+?:(?://|[^/]*@)|.*\b(?:password|dbname)\s*=")
# Matches up to the last @ outside the query, since users often leave a password unescaped.
_LOGIN = re.compile(r"(?s)([^:/?]*):((?:(?![?&](?:user|password|sslpassword)=).)*)@")
_SECRET = re.compile(r"(?<=[?&])((?:ssl)?password)=([^&]*)&?")
_IN_TEXT = re.compile(r"(://?[^\s:/]*:)\S+(?=@)|(password=)[^\s&]+")


@dataclass(frozen=True)
class Address:
    """`name` is a folder's absolute path or a URL, and is safe to show."""

    name: str
    secrets: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    # The URL and its secrets in every form that a command's output might repeat.
    _given: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return self.name

    @property
    def is_postgres(self) -> bool:
        return self.name.startswith("postgresql://")

    @classmethod
    def of(cls, given: "Address | str | os.PathLike[str] | None") -> "Address":
        """The home given, or else $ONCOURSE_HOME, or else ./.oncourse."""
        if isinstance(given, Address):
            if given._given:
                guard(*given._given)  # Here, since it may have come from another process.
            return given
        if not isinstance(given, str | os.PathLike | None):
            raise InputError(
                f"A home is a folder's path or a postgresql:// URL, not {type(given).__name__}."
            )
        text = os.fspath(given or os.environ.get("ONCOURSE_HOME") or ".oncourse")
        if url := _POSTGRES.fullmatch(text.strip()):
            return cls.of(_without_secrets(url[0], url[1]))
        if _OTHER.match(text.strip()):
            raise InputError("A home is a folder, or a URL like postgresql://USER@HOST/DATABASE.")
        return cls(str(Path(text).expanduser().absolute()))


def _without_secrets(url: str, rest: str) -> Address:
    secrets = {}
    if login := _LOGIN.match(rest):
        secrets["password"], rest = login[2], f"{login[1]}@{rest[login.end() :]}"
    secrets |= dict(_SECRET.findall(rest))
    plain = {name: unquote(value) for name, value in secrets.items() if value}
    given = (url, *secrets.values(), *plain.values()) if plain else ()
    return Address(f"postgresql://{_SECRET.sub('', rest).rstrip('?&')}", plain, given)


def hide_passwords(text: str) -> str:
    """Mask passwords in a message that echoes user input, which may include a misplaced URL."""
    return _IN_TEXT.sub(lambda found: f"{found[1] or found[2]}***", text)
