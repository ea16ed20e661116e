"""Executors: each works on one subgoal and returns an artifact."""
