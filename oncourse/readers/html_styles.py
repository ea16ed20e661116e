"""The few CSS settings that change what a page's text says."""

import re
from collections.abc import Iterator, Mapping

from lxml.html import HtmlElement

_BEARS_ON_TEXT = re.compile(r"(?i)(?:vertical-align|text-position)\s*:\s*su|symbol|line-through")
_CLASS = re.compile(r"\s*(?:span)?\.([\w-]+)\s*")


def style_of(element: HtmlElement, name: str) -> str:
    """The value of a setting in its `style`. `name` is a pattern."""
    found = re.search(rf"(?:^|;)\s*(?:{name})\s*:([^;!]*)", element.get("style", "").lower())
    return found[1].strip() if found else ""


def class_styles(sheet: str) -> dict[str, str]:
    """By class, the rules of a style sheet that raise, lower or strike text, or name Symbol."""
    return dict(_rules(re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet)))


def apply_class_styles(page: HtmlElement, styles: Mapping[str, str]) -> None:
    """Word processors export a superscript as a span with a class. The page's own rules win."""
    own = class_styles("\n".join(each.text or "" for each in page.iter("style")))
    styles = {**styles, **own}
    for span in page.xpath("//span[@class]") if styles else ():
        given = [styles[name] for name in span.get("class").split() if name in styles]
        span.set("style", ";".join([span.get("style", ""), *given]))


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    for rule in sheet.split("}"):
        selectors, _, settings = rule.rpartition("{")
        if _BEARS_ON_TEXT.search(settings):
            for selector in re.split("[;{]", selectors)[-1].split(","):
                if found := _CLASS.fullmatch(selector):
                    yield found[1], settings[:1_000]
