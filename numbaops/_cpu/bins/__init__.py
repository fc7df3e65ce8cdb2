"""Searches in sorted tables, and histograms."""
