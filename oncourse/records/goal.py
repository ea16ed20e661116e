"""The goal: what a person wants from a run, and the document they write it in."""

import logging
import os
import re
import reprlib
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.goal_body import Body, read_body
from oncourse.records.goal_render import write_body
from oncourse.records.goal_settings import read_settings, write_settings
from oncourse.records.record import Record
from oncourse.records.recurrence import Recurrence
from oncourse.text.decoding import decode

MAX_CHARACTERS = 100_000
_MAX_BYTES = 8 * MAX_CHARACTERS
_LONGEST_NAME = 100
_MOST_WORDS = 100_000
_CENTURY = 100 * 366 * 86_400

_TOO_LONG = (
    f"the goal is over {MAX_CHARACTERS:,} characters, and it goes into every prompt; "
    "move the long material into a file under `sources`."
)
_NOT_UTF8 = "the goal is not UTF-8 text; save it as plain text with the UTF-8 encoding."
_ASSUMED = "%s is not UTF-8, so it was read as %s. If its letters look wrong, save it as UTF-8."


def _tidy(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).strip()


def _filled(text: str) -> str:
    if not (text := _tidy(text)):
        raise ValueError("it is blank; write some text")
    return text


def _listed(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        value = [value]
    if isinstance(value, list | tuple):
        return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
    return value


_Depth = Literal["quick", "normal", "deep"]
_Text = Annotated[str, AfterValidator(_filled)]
_Texts = Annotated[list[_Text], BeforeValidator(_listed)]
_Path = str | os.PathLike[str]


class Goal(Record):
    """What a run is for. Each field from `sources` on is a key of a goal file's front matter.

    Attributes:
        objective: The question or the aim.
        background: Anything else that every prompt should have.
        done_when: The criteria.
        constraints: Rules that all work must keep to.
        out_of_scope: What to leave alone.
        sources: Folders or files to search and read.
        web: Give model executors `web_search` and `fetch`.
        allow_domains: The only sites to read.
        deny_domains: Sites never to read.
        columns: The columns of a table to fill.
        budget: A `Budget`, or text such as "$20, 2M tokens, 500 calls, 3 days".
        series: A name of up to 100 characters. Runs with the same one share a memory.
        schedule: When the series runs again, such as "0 9 * * MON Europe/Berlin".
        forget_after: How long the series keeps what no run finds again, such as "90 days".
        depth: How hard to dig: "quick", "normal" or "deep".
        length: About how many words the report should have, up to 100,000.
        language: The report's language, such as "German". By default the goal's own.

    Example:
        ```python
        from oncourse import Goal

        goal = Goal(objective="Which coatings last?", done_when=["Three are ranked."], budget="$20")
        assert Goal.parse(goal.markdown) == goal
        ```
    """

    objective: _Text
    background: Annotated[str, AfterValidator(_tidy)] = ""
    done_when: _Texts = Field(default_factory=list)
    constraints: _Texts = Field(default_factory=list)
    out_of_scope: _Texts = Field(default_factory=list)

    # Each field from here on is a front-matter key.
    sources: _Texts = Field(default_factory=list)
    web: bool = False
    allow_domains: _Texts = Field(default_factory=list)
    deny_domains: _Texts = Field(default_factory=list)
    columns: _Texts = Field(default_factory=list)
    budget: Budget | None = None
    series: str | None = None
    schedule: str | None = None
    forget_after: str | None = None
    depth: _Depth = "normal"
    length: int | None = None
    language: str | None = None

    if TYPE_CHECKING:  # What the validators take, which is more than the fields hold.

        def __init__(
            self,
            *,
            objective: str,
            background: str = ...,
            done_when: Sequence[str] = ...,
            constraints: Sequence[str] = ...,
            out_of_scope: Sequence[str] = ...,
            sources: _Path | Sequence[_Path] = ...,
            web: bool = ...,
            allow_domains: Sequence[str] = ...,
            deny_domains: Sequence[str] = ...,
            columns: Sequence[str] = ...,
            budget: Budget | str | float | None = ...,
            series: str | None = ...,
            schedule: str | None = ...,
            forget_after: str | None = ...,
            depth: _Depth = ...,
            length: int | str | None = ...,
            language: str | None = ...,
        ) -> None: ...

    @field_validator("sources", mode="before")
    @classmethod
    def _not_retrievers(cls, value: Any) -> Any:
        for each in value if isinstance(value, list | tuple) else [value]:
            if hasattr(each, "invoke") or hasattr(each, "similarity_search"):
                raise ValueError(
                    "A goal is stored as text, so its `sources` are paths. Give a retriever or a "
                    "vector store to the agent, as in Agent(sources=[retriever])."
                )
        return value

    @field_validator("budget", mode="before")
    @classmethod
    def _as_budget(cls, value: Any) -> Budget | None:
        return None if value is None else Budget.parse(value) or None

    @field_validator("series", mode="before")
    @classmethod
    def _as_name(cls, value: Any) -> str | None:
        name = series_name(value) if isinstance(value, str) else ""
        if value is None or (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            return name or None
        raise ValueError(
            f"`series` cannot be {reprlib.repr(value)}; write a name of up to {_LONGEST_NAME} "
            "characters, like battery-watch."
        )

    @field_validator("schedule", "forget_after", mode="before")
    @classmethod
    def _of_a_series(cls, value: Any, info: ValidationInfo) -> str | None:
        if value is None:
            return None
        if not info.data.get("series"):
            raise ValueError(f"`{info.field_name}` is for a series; add `series: NAME` as well.")
        if info.field_name == "schedule":
            return str(Recurrence.parse(value))
        with suppress(ValueError):
            # A bare number would be seconds, which nobody means.
            if not str(value).isdigit() and 0 < (Budget(time=value).time or 0) <= _CENTURY:
                return value.strip() if isinstance(value, str) else str(Budget(time=value))
        raise ValueError(
            f"`forget_after` cannot be {reprlib.repr(value)}; write a length of time, like 90 days."
        )

    @field_validator("depth", mode="before")
    @classmethod
    def _as_depth(cls, value: Any) -> str:
        if isinstance(value, str) and (depth := value.strip().lower()) in get_args(_Depth):
            return depth
        raise ValueError(f"`depth` cannot be {reprlib.repr(value)}; write quick, normal or deep.")

    @field_validator("length", mode="before")
    @classmethod
    def _as_words(cls, value: Any) -> int | None:
        if value is None:
            return None
        written = re.fullmatch(r"(?ai)(\d{1,6}|\d{1,3},\d{3}) ?(words?)?", str(value).strip())
        if written and 0 < (words := int(written[1].replace(",", ""))) <= _MOST_WORDS:
            return words
        raise ValueError(
            f"`length` cannot be {reprlib.repr(value)}; write a number of words from 1 to "
            f"{_MOST_WORDS:,}, like 800."
        )

    @field_validator("language", mode="before")
    @classmethod
    def _as_language(cls, value: Any) -> str | None:
        name = " ".join(value.split()) if isinstance(value, str) else ""
        if value is None or (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            return name or None
        raise ValueError(
            f"`language` cannot be {reprlib.repr(value)}; write one language's name, like German."
        )

    @property
    def criteria(self) -> list[str]:
        """What the run is held to: the "Done when" items or, with none, the objective."""
        return list(self.done_when) or [self.objective]

    @property
    def text(self) -> str:
        """The goal as Markdown, word for word and without its settings: what a prompt shows."""
        lists = map(tuple, (self.done_when, self.constraints, self.out_of_scope))
        return write_body(Body(self.objective, self.background, *lists))

    @property
    def markdown(self) -> str:
        """The whole goal document, which `parse` reads back as an equal goal."""
        settings = self.model_dump(exclude={*Body._fields, "budget"}, exclude_defaults=True)
        if self.budget:
            settings["budget"] = str(self.budget)
        return write_settings(settings) + self.text

    @classmethod
    def parse(cls, text: str, base: Path | None = None) -> "Goal":
        """Read a goal document's `text`. With a `base` folder, sources become absolute paths."""
        try:
            return cls._read(text, base)
        except InputError as error:
            raise InputError(f"Cannot read the goal: {error}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Goal":
        """Read the goal file at `path`. Its sources become absolute, but are not checked."""
        try:
            file = _absolute(os.fspath(path), Path())
            return cls._read(_file_text(file), file.parent)
        except InputError as error:
            name = os.fspath(path)
            raise InputError(f"{name if name.isprintable() else repr(name)}: {error}") from None

    @classmethod
    def _read(cls, text: str, base: Path | None) -> "Goal":
        text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
        if len(text) > MAX_CHARACTERS:
            raise InputError(_TOO_LONG)
        if "\0" in text:
            raise InputError("the goal has a NUL byte, so it is not UTF-8 text; save it as UTF-8.")
        if re.search("[\ud800-\udfff]", text):
            raise InputError(_NOT_UTF8)
        keys = [name for name in cls.model_fields if name not in Body._fields]
        settings, start = read_settings(text, keys)
        if not text[start:].strip():
            raise InputError("the goal is empty; write a line that says what to find out.")
        body = read_body(text[start:], first_line=text.count("\n", 0, start) + 1)
        try:
            goal = cls(**body._asdict(), **settings)
        except ValidationError as error:
            raise InputError(_wrong_value(error, settings)) from None
        if base is not None and goal.sources:
            sources = [str(_absolute(source, base)) for source in goal.sources]
            goal = goal.model_copy(update={"sources": sources})
        # Numbering and full paths add length, and the run's own copy must be readable too.
        if len(goal.markdown) > MAX_CHARACTERS:
            raise InputError(_TOO_LONG)
        return goal


def series_name(text: str) -> str:
    """A series' name in one form, however it was typed."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _file_text(file: Path) -> str:
    if os.path.isdir(file):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        raise InputError("this is a folder; name the goal file, and list folders under `sources`.")
    try:
        with file.open("rb") as stream:
            data = stream.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError("there is no such file; check the path.") from None
    except OSError as error:
        raise InputError(f"{error.strerror}; check the path and its permissions.") from None
    except ValueError:
        raise InputError("no file can have this name; check the path.") from None
    if len(data) > _MAX_BYTES:
        raise InputError(_TOO_LONG)
    if not (decoded := decode(data)):
        raise InputError("the goal is not a text file; save it as plain text, in UTF-8.")
    if decoded.assumed:
        logging.getLogger("oncourse").warning(_ASSUMED, file, decoded.assumed)
    return decoded.text


def _absolute(path: str, base: Path) -> Path:
    try:
        return Path(os.path.abspath(base / Path(path).expanduser()))  # noqa: PTH100 (keeps links)
    except RuntimeError:
        raise InputError(f"{reprlib.repr(path)} names no home folder; write it in full.") from None


def _wrong_value(error: ValidationError, settings: dict[str, Any]) -> str:
    first = error.errors()[0]
    key = str(first["loc"][0])
    if key in ("budget", "series", "schedule", "forget_after", "depth", "length", "language"):
        return first["msg"].removeprefix("Value error, ")
    form = "true or false" if key == "web" else "a list of text, like [one, 'two: more']"
    return f"`{key}` cannot be {reprlib.repr(settings.get(key))}; write {form}."
