"""The append-only record of each run, and the views folded from it."""
