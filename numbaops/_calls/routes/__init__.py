"""The calls that go to NumPy, because its answer is ours to the bit and comes sooner."""
