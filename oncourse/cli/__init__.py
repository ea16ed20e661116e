"""The command line. Commands import the engine when they run, so that `--help` is quick."""

from oncourse.cli.app import main

__all__ = ["main"]
