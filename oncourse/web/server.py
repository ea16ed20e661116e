"""The server process: the web server in one thread, and the supervisor in the main one."""

import resource
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

import uvicorn

from oncourse.agent.hosting import supervisor_for
from oncourse.ledger.lease import server_lease
from oncourse.records.errors import InputError, OncourseError
from oncourse.records.setup import Recipe
from oncourse.runtime.home import Home
from oncourse.runtime.uploads import remove_abandoned
from oncourse.web.auth import AuthMiddleware, token_of
from oncourse.web.routes import routes

TICK_SECONDS = 0.5
_HOST = "127.0.0.1"
_SWEEP_SECONDS = 3_600
_OPEN_FILES = 65_536


def serve_home(
    home: Home,
    port: int,
    announce: Callable[[str], None],
    tell: Callable[[str], None],
    own_code: Recipe,
    max_runs: int,
    sources: Sequence[str] = (),
) -> None:
    """Serve until SIGTERM, SIGHUP or Ctrl-C. `announce` gets the address, and `tell` the log."""
    supervisor = supervisor_for(home, own_code, max_runs, tell)
    with _listen(port) as listener, ExitStack() as leases:
        supervisor.cache.look()
        token = token_of(home.path)
        _allow_more_files()
        has_lease = _take_server_lease(home, leases)
        stops: list[int] = []
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # One that is ignored, as under nohup, stays so.
            if signal.getsignal(each) != signal.SIG_IGN:
                signal.signal(each, lambda number, _: stops.append(number))
        config = uvicorn.Config(
            AuthMiddleware(routes(supervisor, sources), token),
            # Its access log would have the token of each address.
            access_log=False,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        page = threading.Thread(target=server.run, args=([listener],), daemon=True)
        page.start()
        try:
            announce(f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}")
            next_sweep = 0.0
            while not stops:
                if not page.is_alive():
                    raise OncourseError("The page's server stopped. Start `oncourse serve` again.")
                has_lease = has_lease or _take_server_lease(home, leases)
                supervisor.tick()
                if time.monotonic() >= next_sweep:
                    _sweep_uploads(home, tell)
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
                time.sleep(TICK_SECONDS)
        finally:
            server.should_exit = True
            supervisor.stop()
            page.join()
    tell("Stopped; nothing is lost. Its runs go on when it is started again.")


def _sweep_uploads(home: Home, tell: Callable[[str], None]) -> None:
    try:
        remove_abandoned(home)
    except OncourseError as error:
        tell(f"Abandoned uploads stay for now. {error}")


def _take_server_lease(home: Home, leases: ExitStack) -> bool:
    """Take the home's lease. A second server works without it, until the first has gone."""
    with suppress(OncourseError):
        leases.enter_context(server_lease(home.path).held())
        return True
    return False


def _allow_more_files() -> None:
    """Each run that has not ended keeps two files open, and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 < soft < wanted:
        with suppress(ValueError, OSError):  # macOS allows less than its hard limit says.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {str(error.strerror).partition(' (')[0]}. Pass "
            "another with --port N, or --port 0 for any that is free."
        ) from error
    # Or each reply's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
