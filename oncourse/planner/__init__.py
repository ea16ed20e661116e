"""The planner's decisions: what it sees, what it plans, what is met, what is reported."""
