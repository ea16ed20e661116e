"""Prepares a traceback for the ledger."""

from oncourse.records.errors import traceback_of
from oncourse.system.secrets import scrub

_KEPT = 20_000


def stored_traceback(error: BaseException) -> str:
    """With no key in it, and without its middle if it is long."""
    # Scrubbed before it is cut, or the cut could leave half a key.
    text, half = scrub(traceback_of(error)), _KEPT // 2
    return text if len(text) <= _KEPT else f"{text[:half]}\n…\n{text[-half:]}"
