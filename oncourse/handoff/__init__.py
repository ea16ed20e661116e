"""What crosses between planner and executor: the brief out, and the gate on the way back."""
