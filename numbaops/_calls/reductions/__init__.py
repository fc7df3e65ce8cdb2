"""Arguments and plans of the reductions of one array, of `pairs`, and of `matrices` of pairs."""
