"""The version, below every layer so that any of them can read it."""

__version__ = "0.1.0"
