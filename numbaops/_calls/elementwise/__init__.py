"""Arguments and plans of the predicates and the `*_like` functions."""
