"""The page of `oncourse serve`, and its routes."""
