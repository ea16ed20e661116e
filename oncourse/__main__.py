"""Runs the command line as `python -m oncourse`."""

from oncourse.cli import main

main()
