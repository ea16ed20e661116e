"""The planner's decisions: the next step, its view, its plan, and which criteria are met."""
