"""An agent whose module does not finish loading while the file named in `HOLD` is there."""

import os
import time
from pathlib import Path

from tests import world

while "HOLD" in os.environ and Path(os.environ["HOLD"]).exists():
    time.sleep(0.02)

agent = world.agent(None)
