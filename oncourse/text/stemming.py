"""The stem of a word in a language, and which language texts are being compared in."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

import regex
import snowballstemmer

from oncourse.text.language import ENGLISH

# In place of a language, to leave words whole.
UNSTEMMED = "none"

_LATIN = """
    ca:catalan cs:czech da:danish de:german en:english eo:esperanto es:spanish et:estonian eu:basque
    fi:finnish fr:french ga:irish hu:hungarian id:indonesian it:italian lt:lithuanian nl:dutch
    nn:norwegian no:norwegian pl:polish pt:portuguese ro:romanian sv:swedish tr:turkish
"""
_STEMMERS = dict(pair.split(":") for pair in _LATIN.split())
# A word in one of these scripts has its script's stemmer, whatever the text around it.
_SCRIPT = regex.compile(
    r"(?P<russian>\p{Cyrillic})|(?P<greek>\p{Greek})|(?P<arabic>\p{Arabic})"
    r"|(?P<hindi>\p{Devanagari})"
)
# Plurals that the English stemmer does not know.
_IRREGULAR = """
    people:person children:child men:man women:woman mice:mouse feet:foot teeth:tooth
    criteria:criterion phenomena:phenomenon spectra:spectrum bacteria:bacterium nuclei:nucleus
    fungi:fungus stimuli:stimulus indices:index matrices:matrix vertices:vertex
    appendices:appendix hypotheses:hypothesis
"""
_SINGULAR = dict(pair.split(":") for pair in _IRREGULAR.split())
# Function words that cannot be dropped in every language, mostly since English has them too.
_OWN_STOP_WORDS = {
    "de": "aber als auch aus bei des die dies diese dieser dieses durch eines einem er es gibt "
    "haben hat hatte man mit nach oder sich sie uber wann war waren werden wurde wurden",
    "fr": "a c comment d elles etait ete ils j l leur leurs n ont par pour qu quand s sa ses son",
    "es": "al con cuanta cuantas era esta este esto estos fue ha han hay lo para son su sus y",
    "it": "con cosa da dei del dell delle dove e ha hanno l lo nel nella quando quanto quanti sono",
    "nl": "aan bij dat deze die dit heeft hoe hoeveel met naar op te van voor waar wat wie zijn",
    "pt": "ao com da das dos e em foi na nas nos onde os para quando quanto quantos sao seu sua",
}
_STOP = {language: frozenset(text.split()) for language, text in _OWN_STOP_WORDS.items()}

_language = ContextVar("language", default=ENGLISH)
current_language = _language.get
# A stemmer keeps the word that it is working on.
_stemming = threading.Lock()


def stemmed_as(language: str) -> str:
    """The language whose stemmer suits a text: its own, or English if it has none."""
    return language if language in _STEMMERS else ENGLISH


@contextmanager
def in_language(language: str) -> Iterator[None]:
    """Make `words` stem by this language, so that all the texts being compared are cut alike."""
    token = _language.set(stemmed_as(language))
    try:
        yield
    finally:
        _language.reset(token)


@lru_cache(maxsize=100_000)
def stem(word: str, language: str) -> str:
    """The stem of a case-folded word, or "" if it is one of that language's own stop words."""
    if language == UNSTEMMED or word[0].isdigit():
        return word
    if word in _STOP.get(language, ()):
        return ""
    if language == ENGLISH:
        word = _SINGULAR.get(word, word)
    script = _SCRIPT.match(word)
    with _stemming:
        stemmer = _stemmer(script.lastgroup if script else _STEMMERS[language])
        return str(stemmer.stemWord(word)) or word


@cache
def _stemmer(name: str) -> Any:
    return snowballstemmer.stemmer(name)
