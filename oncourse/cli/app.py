"""The command line's entry point: registers the commands, and prints errors."""

import atexit
import gc
import re
import sys
from collections.abc import Sequence
from itertools import takewhile
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperArgument, TyperCommand

from oncourse.cli import (
    check_command,
    export_command,
    history_commands,
    output,
    report_commands,
    run_commands,
    series_commands,
    serve_command,
    sources_command,
    status_commands,
    steering_commands,
    worker_command,
)
from oncourse.ledger.address import hide_passwords
from oncourse.records.errors import InputError, OncourseError, describe


class _Subcommand(TyperCommand):
    """A command whose usage line shows each argument as declared, without Typer's braces."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        names = (each.metavar or "" for each in self.params if isinstance(each, TyperArgument))
        return [*names, "[OPTIONS]"]


app = typer.Typer(
    epilog=(
        "RUN is a run's id, and the latest run by default. To try it with no key:\n\n"
        'oncourse run "YOUR QUESTION" --sources DIR --model offline'
    ),
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.say(f"oncourse {version('oncourse')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Research that runs for days and stays on its goal."""


for command in (
    run_commands.run,
    run_commands.resume,
    run_commands.retry,
    check_command.check,
    sources_command.sources,
    status_commands.status,
    report_commands.report,
    export_command.export,
    status_commands.list_,
    steering_commands.answer,
    steering_commands.note,
    steering_commands.amend,
    steering_commands.pause,
    steering_commands.close,
    steering_commands.archive,
    steering_commands.delete,
    history_commands.log,
    history_commands.show,
    history_commands.checkpoints,
    run_commands.replay,
    run_commands.fork,
    serve_command.serve,
    worker_command.worker,
    series_commands.memory,
    report_commands.ask,
    series_commands.schedule,
):
    app.command(command.__name__.rstrip("_"), cls=_Subcommand)(command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command, and exit with its status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Look for `--json` here too, so that an error in the other arguments also comes out as JSON.
    as_json = "--json" in takewhile(lambda word: word != "--", words)
    output.prepare()
    if arguments is None and words[:1] in (["status"], ["list"]):
        # These commands are brief, and garbage collection took a quarter of their time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        _check_text(words)
        program = typer.main.get_command(app)
        sys.exit(program.main(words or ["--help"], "oncourse", standalone_mode=False) or 0)
    except typer.TyperException as error:
        _fail(_usage(error), 2, as_json)
    except OncourseError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1, as_json)
    except Exception as error:
        # A fault in code, the user's or oncourse's, keeps its traceback.
        if as_json:
            output.say_json({"error": describe(error)})
        raise


def _check_text(words: list[str]) -> None:
    """Refuse arguments with undecodable bytes, which would be stored as question marks."""
    for word in words:
        if re.search("[\ud800-\udfff]", word):
            raise InputError(
                f"The argument {hide_passwords(word)[:60]!a} is not text in this locale's "
                "encoding. Type it in UTF-8, with a locale such as LC_ALL=C.UTF-8."
            )


def _usage(error: typer.TyperException) -> str:
    context = getattr(error, "ctx", None)
    said = error.format_message().replace("Value error, ", "")
    said += "" if said.endswith((".", "?", "?)")) else "."
    if "extra argument" in said:
        said += " Put quotes around text that has spaces."
    return f"{said} See `{context.command_path if context else 'oncourse'} --help`."


def _fail(message: str, status: int, as_json: bool) -> NoReturn:
    message = hide_passwords(" ".join(message.splitlines()))
    output.tell(f"Error: {message}")
    if as_json:
        output.say_json({"error": message})
    sys.exit(status)
