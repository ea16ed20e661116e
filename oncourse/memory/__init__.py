"""What a series keeps from one run to the next, and when its next run is due."""
