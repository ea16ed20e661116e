"""`shell`: off unless it is named in `tools=`, and then each call needs a person's approval."""

import asyncio

from oncourse.journal.attempt import current
from oncourse.journal.journal import Stopped
from oncourse.journal.tool import Tool
from oncourse.records.brief import Brief
from oncourse.system.commands import in_shell, run_command

_OUTPUT_KEPT = 50_000
_POLL_SECONDS = 0.1


def _shell(command: str) -> str:
    """Run a shell command in your directory, once a person approves. It is not evidence."""
    # A retry has a new directory, so it must run the command itself, not get the old receipt.
    return _approved(command, current("shell").need(Brief).attempt)


def _run(command: str, attempt: int) -> str:
    status, output = asyncio.run(_until_stopped(command))
    return f"Exit status {status}.\n{output}"


async def _until_stopped(command: str) -> tuple[int, str]:
    # No cancellation reaches a sync tool's thread, so this watches for the attempt's end.
    attempt = current("shell")
    work = run_command(in_shell(command), attempt.need(Brief).directory, kept=_OUTPUT_KEPT)
    running = asyncio.create_task(work)
    while not running.done():
        if attempt.stopped:
            raise Stopped
        await asyncio.wait([running], timeout=_POLL_SECONDS)
    return running.result()


_approved = Tool(_run, name="shell", effect=True, approval=True, repeatable=True)
shell = Tool(_shell, name="shell", quotable=False)
