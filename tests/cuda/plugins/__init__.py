"""pytest plugins that put something else in the place of a GPU, or run one stage on it."""
