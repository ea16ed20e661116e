"""Imported by the server in `processes.py`: one run builds what each child would have to."""

import tempfile

from oncourse.testing import ScriptedModel  # noqa: F401
from tests.world import GOAL, agent

with tempfile.TemporaryDirectory() as home:
    agent(home).run(GOAL)
