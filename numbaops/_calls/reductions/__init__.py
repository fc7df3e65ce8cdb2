"""Arguments and plans of the reductions."""
