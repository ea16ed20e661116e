"""One name means one thing, so that a search for it finds that thing."""

import ast
from collections import Counter
from pathlib import Path

import oncourse

MODULES = [path for path in Path(oncourse.__file__).parent.rglob("*.py") if path.stem[0] != "_"]


def repeated(names):
    return [name for name, uses in Counter(names).items() if uses > 1]


def test_no_two_modules_share_a_name():
    assert repeated(path.name for path in MODULES) == []


def test_no_two_classes_share_a_name():
    nodes = (node for path in MODULES for node in ast.parse(path.read_bytes()).body)
    assert repeated(n.name.lstrip("_") for n in nodes if isinstance(n, ast.ClassDef)) == []
