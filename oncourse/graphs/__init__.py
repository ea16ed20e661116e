"""The planner graph and the attempt graph, and their steps."""
