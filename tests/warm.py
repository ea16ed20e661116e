"""Imported by the server in `processes.py`: one run builds what each child would have to."""

import gc
import tempfile

import oncourse.cli
import oncourse.tools  # noqa: F401
from oncourse.testing import ScriptedModel  # noqa: F401
from tests import intervals
from tests.world import GOAL, agent

intervals.shorten_for_runs()
intervals.shorten_for_servers()
with tempfile.TemporaryDirectory() as home:
    agent(home).run(GOAL)
# Or a child's first full collection would go through, and so copy, all of this memory.
gc.collect()
gc.freeze()
