"""Running a person's shell command."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_OUTPUT_KEPT = 4_000


async def run_shell(
    command: str, *, cwd: Path | None = None, stdin: str = "", env: Mapping[str, str] | None = None
) -> tuple[int, str]:
    """Its exit status and the end of its output. When cancelled, it is killed with its children."""
    # Files, not pipes: a child left in the background would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(stdin.encode())
        given.seek(0)
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=given,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = await process.wait()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
        output.seek(max(output.seek(0, os.SEEK_END) - _OUTPUT_KEPT, 0))
        return status, output.read().decode(errors="replace")
