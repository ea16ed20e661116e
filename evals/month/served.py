"""A real `oncourse serve` in the current folder: its routes, its death, and what it has used."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

RUN = "month"
LOG = Path("serve.log")
_COMMAND = [sys.executable, "-m", "oncourse"]
_AGENT = ["--agent", "evals.month.plant:agent"]
_ENVIRONMENT = {"PYTHONPATH": str(Path(__file__).resolve().parents[2]), "ONCOURSE_RERANK": "0"}


def make_run(goal: Path) -> None:
    command = [*_COMMAND, "run", str(goal), "--detach", "--id", RUN, *_AGENT]
    subprocess.run(command, env=os.environ | _ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)


class Served:
    """The server, and every process that it starts."""

    def __init__(self) -> None:
        self._cpu_of_the_dead = 0.0
        self.start()

    def start(self) -> None:
        with LOG.open("a") as log:
            self._process = subprocess.Popen(
                [*_COMMAND, "serve", "--json", "--port", "0", *_AGENT],
                env=os.environ | _ENVIRONMENT,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert self._process.stdout
        if not (said := self._process.stdout.readline()):
            raise RuntimeError(f"The server did not start:\n{LOG.read_text()}")
        self._url = urlsplit(json.loads(said)["url"])

    def kill(self) -> None:
        """SIGKILL for the server and its run's process at once."""
        self._cpu_of_the_dead = self.cpu()
        with self._process, suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _family(self) -> list[psutil.Process]:
        server = psutil.Process(self._process.pid)
        return [server, *server.children(recursive=True)]

    def is_driving(self) -> bool:
        """Whether the run has a process, which is a grandchild of the server."""
        server = psutil.Process(self._process.pid)
        return any(each.children() for each in server.children())

    def cpu(self) -> float:
        """Seconds used so far, by every server and every process under one."""
        seconds = self._cpu_of_the_dead
        with suppress(psutil.NoSuchProcess):  # The server has died, which a later call reports.
            for each in self._family():
                used = each.cpu_times()
                seconds += used.user + used.system + used.children_user + used.children_system
        return seconds

    def megabytes(self) -> float:
        """The memory of the server's own process."""
        return psutil.Process(self._process.pid).memory_info().rss / 2**20

    def call(self, action: str = "", **body: Any) -> Any:
        """Get the run as the page does, or with an `action`, post to it."""
        token = self._url.query.removeprefix("token=")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with closing(HTTPConnection(self._url.netloc, timeout=120)) as connection:
            if action:
                connection.request("POST", f"/api/runs/{RUN}/{action}", json.dumps(body), headers)
            else:
                connection.request("GET", f"/api/runs/{RUN}", headers=headers)
            response = connection.getresponse()
            answer = json.load(response)
        if response.status != 200:
            raise RuntimeError(f"The server refused {action or 'to show the run'}: {answer}")
        return answer
