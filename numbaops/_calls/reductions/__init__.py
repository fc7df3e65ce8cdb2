"""Arguments and plans of the reductions: of one array in `reduction`, and of two in `pairs`."""
