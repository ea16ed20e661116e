"""Running the graphs: the runner, attempt pools, workers, the supervisor, replay and fork."""
