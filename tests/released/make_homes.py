"""Has a release write the homes of its format, which every later oncourse must open.

    python -m tests.released.make_homes PYTHON

PYTHON is an interpreter that has the release installed, with its `postgres` extra. Each archive has
`home/` or `home.sql`, and `runs.json`: for each run, what the release could `read` of it, and the
`log` of its requests and effects.
"""

import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from tests.postgres.server import Server, programs, sql
from tests.released import program

HOMES = Path(__file__).parent / "homes"
RUNS = {
    "killed": ["ended", *program.KILLS],
    "series": ["week-1", "week-2"],
    "postgres": ["ended", "paused", "in-graph", "in-attempt"],
}
# A goal's sources are stored as absolute paths, so they are made where the path tells nothing.
SOURCES = Path("/tmp/oncourse-example-sources")


def in_release(python, scratch, *arguments):
    settings = {
        "ONCOURSE_FOLDER": str(scratch / "machine"),
        # A killed process holds its leases for six of these, even once its dump is restored.
        "ONCOURSE_HEARTBEAT": "0.2",
        "ONCOURSE_RERANK": "0",
    }
    command = [python, "-I", "-B", program.__file__, *arguments]
    return subprocess.run(command, cwd=scratch, env=os.environ | settings, stdout=subprocess.PIPE)


def make_runs(python, scratch, home, names):
    for name in names:
        done = in_release(python, scratch, "run", home, name, scratch / f"{name}.log", SOURCES)
        if done.returncode != (-signal.SIGKILL if name in program.KILLS else 0):
            sys.exit(f"The run {name} exited with {done.returncode}.")


def described(python, scratch, home, names):
    runs = {}
    for name, read in json.loads(in_release(python, scratch, "read", home, *names).stdout).items():
        lines = (scratch / f"{name}.log").read_text().splitlines()
        runs[name] = {"read": read, "log": [json.loads(line) for line in lines]}
    return json.dumps(runs).encode()


def folder_home(python, scratch, names):
    """The home's format, its files, and its stored texts."""
    home = scratch / "home"
    make_runs(python, scratch, home, names)
    # Before anything opens it, so that each write-ahead log is as the kill left it. What is left
    # out has local paths, and oncourse writes it again.
    files = {
        path.relative_to(scratch).as_posix(): path.read_bytes()
        for path in sorted(home.rglob("*"))
        if path.is_file() and path.parent.name != "index" and path.name != "progress.md"
    }
    files["runs.json"] = described(python, scratch, home, names)
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        (number,) = ledger.execute("PRAGMA user_version").fetchone()
        return number, files, ledger.execute("SELECT body FROM texts").fetchall()


def postgres_home(python, scratch, names):
    with Server(programs()) as server, server.database() as url:
        make_runs(python, scratch, url, names)
        flags = ["--schema=oncourse", "--no-owner", "--no-privileges", "--inserts"]
        dump = subprocess.check_output([programs() / "pg_dump", *flags, url])
        # These lines are for psql, and the tests restore it with psycopg.
        files = {"home.sql": re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump)}
        files["runs.json"] = described(python, scratch, url, names)
        ((number,),) = sql(url, "SELECT format FROM home")
        return number, files, sql(url, "SELECT body FROM texts")


def check_impersonal(contents, python, scratch):
    release = Path(python).parents[2]
    for word in map(str, [scratch, Path.cwd(), release, f" on {socket.gethostname()}"]):
        for form in (word.encode(), word.encode().hex().encode()):
            if any(form in content for content in contents):
                sys.exit(f"The home has {word!r} in it.")


def make(python, kind):
    with tempfile.TemporaryDirectory() as folder:
        maker = postgres_home if kind == "postgres" else folder_home
        number, files, texts = maker(python, Path(folder), RUNS[kind])
    stored = [zlib.decompress(body) for (body,) in texts]
    check_impersonal([*files.values(), *stored], python, folder)
    target = HOMES / f"format-{number}" / f"{kind}.zip"
    if target.exists():
        sys.exit(f"{target} is kept as its release wrote it, and is never made again.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    SOURCES.mkdir()
    try:
        for each in RUNS:
            make(Path(sys.argv[1]).absolute(), each)
    finally:
        shutil.rmtree(SOURCES)
