"""The tools that oncourse supplies."""
