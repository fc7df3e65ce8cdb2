"""Reductions over axes, of one array or of a pair."""
