"""Where the snapshots are, and the one way to write them anew."""

import os
from pathlib import Path

SNAPSHOTS = Path(__file__).parent / "snapshots"
REWRITE = "ONCOURSE_REWRITE_SNAPSHOTS"


def rewriting():
    return os.environ.get(REWRITE) == "1"
