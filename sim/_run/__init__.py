"""Running trials: the plan, the workers and the checkpoint."""
