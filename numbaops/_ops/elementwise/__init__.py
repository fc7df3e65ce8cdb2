"""Predicates, and new arrays like another."""
