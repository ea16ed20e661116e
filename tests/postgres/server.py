"""A real Postgres for tests, on loopback and in a folder of its own, and a cable to cut."""

import os
import selectors
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg

from tests.processes import PATIENCE, until

PASSWORD = "hunter-two"
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    # The machine stays up, so what the server has written outlives its crash without a flush.
    "fsync": "off",
    "shared_buffers": "32MB",
}


def programs():
    """The folder that has initdb and postgres, if there is one."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((each.parent for each in debian), key=lambda b: float(b.parent.name), default=None)


def sql(url, query, *values):
    with psycopg.connect(url, autocommit=True, options="-c search_path=oncourse") as connection:
        cursor = connection.execute(query, values or None)
        return cursor.fetchall() if cursor.description else None


class Server:
    def __init__(self, programs):
        self._programs, self._names = programs, count()
        self._folder = Path(tempfile.mkdtemp(prefix="oncourse-postgres-"))
        # Postgres refuses to run as root.
        self._as = {"cwd": self._folder} | ({} if os.getuid() else {"user": "nobody"})
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if "user" in self._as:
            shutil.chown(self._folder, "nobody")
        flags = "-D data -U tester -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N"
        initdb = [self._programs / "initdb", *flags.split()]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._as)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        flags = [f"--{name}={value}" for name, value in (_SETTINGS | {"port": self.port}).items()]
        with (log := self._folder / "log").open("ab") as file:
            command = [self._programs / "postgres", "-D", "data", *flags]
            self._process = subprocess.Popen(command, stdout=file, stderr=file, **self._as)

        def answers():
            assert self._process.poll() is None, log.read_text()
            with suppress(psycopg.OperationalError):
                return sql(self.url("postgres"), "SELECT 1")

        until(answers)

    def crash(self):
        """With no checkpoint and no goodbye, so that the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(PATIENCE)

    @contextmanager
    def database(self, options=""):
        name = f"test{next(self._names)}"
        sql(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        # It goes with the server. Dropping it would cost a checkpoint.
        yield self.url(name)
        ours = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        sql(self.url("postgres"), ours, name)


class Cable:
    """Carries connections to the server. `cuts` is asked about each message that a client sends.

    It answers "before" or "after" to cut that connection before the server gets the message, or
    once it has acted on it.
    """

    def __init__(self, server, url):
        self._port, self._listener = server.port, socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{server.port}/", f":{self._listener.getsockname()[1]}/")
        self.cuts = lambda message: None

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._carry, args=[client], daemon=True).start()

    def _carry(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._port)) as server,
            selectors.DefaultSelector() as ready,
        ):
            for source, target in ((client, server), (server, client)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ready.register(source, selectors.EVENT_READ, target)
            while True:
                for key, _ in ready.select():
                    if not (data := key.fileobj.recv(1 << 20)):
                        return
                    cut = key.fileobj is client and self.cuts(data)
                    if cut != "before":
                        key.data.sendall(data)
                    if cut == "after":
                        server.shutdown(socket.SHUT_WR)
                        while server.recv(1 << 20):
                            pass
                    if cut:
                        return
