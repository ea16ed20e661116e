"""The things that work on one subgoal and hand back an artifact."""
