"""A run's typed result: a pydantic model that is filled from accepted findings."""
