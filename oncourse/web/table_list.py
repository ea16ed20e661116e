"""Serves the goal's table: filtered, sorted, and a window at a time or as a file."""

import re
from typing import Any

from oncourse.ledger.ledger import Ledger
from oncourse.records.record import Json
from oncourse.report.table import Row, Table, Value, rows_csv
from oncourse.text.cells import NOT_REPORTED
from oncourse.web.article import Article
from oncourse.web.window import Window

_FIGURE = re.compile(r"[~≈<>≤≥ ]*([-−]?)[$€£¥]? ?(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+)")


def table(ledger: Ledger, window: Window) -> Json:
    whole = Article.of(ledger).table

    def shown(row: Row) -> Json:
        return {
            "item": window.text(row.item),
            "cells": [[_value(each, window) for each in values] for values in row.cells.values()],
            "note": whole.note(row, codes=False),
            "subgoal": row.entries[-1].id,
        }

    return window.of(_chosen(whole, window), shown) | {"headings": whole.headings()}


def table_file(ledger: Ledger, window: Window) -> str:
    """As CSV, every row that passes the window's filter, in its order."""
    whole = Article.of(ledger).table
    return rows_csv(whole, _chosen(whole, window))


def _value(value: Value, window: Window) -> Json:
    """`piece` is where its evidence is among its finding's."""
    piece = value.finding.evidence.index(value.evidence[0])
    return {"text": window.text(value.text), "finding": value.finding.id, "piece": piece}


def _chosen(whole: Table, window: Window) -> list[Row]:
    rows = whole.rows
    if window.search:
        rows = [row for row in rows if window.finds(*_texts(row), whole.note(row, codes=False))]
    if window.sort is None or window.sort > len(whole.columns):
        return rows
    texts = [(_texts(row)[window.sort], row) for row in rows]
    filled = [each for each in texts if each[0] not in ("", NOT_REPORTED)]
    filled.sort(key=lambda each: _order(each[0]), reverse=window.descending)
    # Cells with no value come last either way.
    return [row for _, row in filled] + [row for text, row in texts if text in ("", NOT_REPORTED)]


def _texts(row: Row) -> list[str]:
    return [row.item, *(" ".join(value.text for value in values) for values in row.cells.values())]


def _order(text: str) -> tuple[Any, ...]:
    """By the number that it starts with, and then as words in which "s9" is before "s10"."""
    figure = _FIGURE.match(text)
    amount = float(figure[2].replace(",", "")) * (-1 if figure[1] else 1) if figure else 0
    return not figure, amount, re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold())
