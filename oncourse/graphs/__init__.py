"""The planner graph and the attempt graph, which join the layers below."""
