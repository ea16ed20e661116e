"""`python -m oncourse`."""

from oncourse.cli import main

main()
