"""Arguments and plans of the set routines and joins."""
