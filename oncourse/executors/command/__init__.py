"""Another program, such as a coding agent, as an executor."""
