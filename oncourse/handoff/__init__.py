"""The handoff between planner and executor: writing the brief, and checking the result."""
