"""The content words of a text, in the one form that search, ranking and the offline judge share."""

import re
import unicodedata
from functools import cache
from string import punctuation

import regex

from oncourse.text.stemming import current_language, stem

# No language has longer words, and the cut keeps a blob out of the cache and the index.
_LONGEST = 64
_CACHED = 200_000

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_NUMBER = r"(?P<number>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)*)"
# Most text needs only this, which is several times quicker.
_ASCII_PIECE = re.compile(rf"{_NUMBER}|(?P<word>[a-z]+)")
_PIECE = regex.compile(
    rf"(?V1){_NUMBER}"
    r"|(?P<han>\p{Han}+)|(?P<kana>\p{Hiragana}+)"
    rf"|(?P<unspaced>[[{_UNSPACED}]--[\p{{Han}}\p{{Hiragana}}\d\p{{P}}]]+)"
    rf"|(?P<word>[\p{{L}}--[{_UNSPACED}]][[\p{{L}}\p{{M}}]--[{_UNSPACED}]]*)"
)
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Arabic}\p{Hebrew}])\p{Mn}+|\u00ad")
_CONTRACTION = regex.compile(r"\b\p{L}+n['’]t\b|['’](?:s|re|ve|ll|d|m)\b")
_LINE_END_HYPHEN = re.compile(r"-[ \r]{0,2}\n\s{0,12}([a-zß-ÿа-яﬀ-ﬆ]{1,40})")
_HAN_STOP = regex.compile("为什么|什么|什麼|哪些|哪个|哪里|多少|如何|怎么|[的了是吗嗎呢哪何]")

_STOP_WORDS = """
    a about above after again against all also although am among an and another any are as at be
    because been before being below between both but by can cannot could did do does doing done
    during each eg either else etc even ever every for from further had has have having he her here
    hers him his how however i ie if in into is it its itself just many may me might more most much
    must my neither no nor not of off on once only onto or other our out over own per rather same
    shall she should since so some such than that the their them then there therefore these they
    this those though through thus to too under until up upon us very via was we were what when
    where whereas whether which while who whom whose why will with within without would yet you your
    au aux avec ce ces cette combien dans de des du elle en est et il la le les ou pourquoi que quel
    quelle quelles quels qui quoi sont sur un une
    auf das dem den der ein eine einen einer fur im ist sind und vom von warum welche welcher
    welches wer wie wird wo zu zum zur
    como cual cuales cuando cuanto cuantos del donde el es las los por qual quais quien se um uma
    una che di della gli quale quali het een welke
    а без бы был была были было в во где для до же за и из или к как какая какие какое какой когда
    кто ли на не но о об от по почему при с сколько со у что это
"""
_STOP = frozenset(_STOP_WORDS.split())


def words(text: str, language: str = "") -> list[str]:
    """The stemmed, case-folded content words of `text`, in order.

    Scripts with no spaces give pairs of characters. Numbers lose leading zeros and commas. A word
    broken at a line's end gives its parts, and comes again whole at the end. `language` is by
    default that of `in_language`, or else English.
    """
    tokens = text.split()
    # A hyphen at a line's end may break one word or join two, so both readings count.
    for match in _LINE_END_HYPHEN.finditer(text):
        before = text[max(0, match.start() - _LONGEST) : match.start()]
        if before[-1:].isalpha():
            tokens.append(before.split()[-1] + match[1])
    known = _stem_cache(language or current_language())
    return " ".join(filter(None, map(known.__getitem__, tokens))).split()


class _StemCache(dict[str, str]):
    """The words of each token seen. Indexing looks up millions, and this beats `lru_cache`."""

    def __init__(self, language: str) -> None:
        self._language = language

    def __missing__(self, token: str) -> str:
        plain = token.strip(punctuation).lower()
        found = self[plain] if plain != token else " ".join(_parse(token, self._language))
        if len(self) > _CACHED:
            self.clear()
        if len(token) <= _LONGEST:
            self[token] = found
        return found


_stem_cache = cache(_StemCache)


def _parse(token: str, language: str) -> list[str]:
    if not token.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", token).casefold())
        token = unicodedata.normalize("NFC", bare)
    if "'" in token or "’" in token:
        token = _CONTRACTION.sub(" ", token)
    found: list[str] = []
    for match in (_ASCII_PIECE if token.isascii() else _PIECE).finditer(token):
        piece = match[0]
        match match.lastgroup:
            case "word":
                if piece not in _STOP and (root := stem(piece[:_LONGEST], language)):
                    found.append(root)
            case "number":
                found.append(_number(piece[:_LONGEST]))
            case "han":
                # One Han character is often a whole word.
                for run in _HAN_STOP.split(piece):
                    found += [*run, *_pairs(run)]
            case "kana":
                # Short runs of hiragana are particles and endings.
                found += _pairs(piece) if len(piece) > 2 else []
            case _:
                found += _pairs(piece) or [piece]
    return found


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _number(piece: str) -> str:
    if not piece.isascii():
        piece = "".join(str(unicodedata.decimal(char, char)) for char in piece)
    whole, point, rest = piece.replace(",", "").partition(".")
    return (whole.lstrip("0") or "0") + point + rest
