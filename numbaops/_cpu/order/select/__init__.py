"""Selection: the values at given ranks, without a full sort."""
