"""Stable sorts on a GPU."""
