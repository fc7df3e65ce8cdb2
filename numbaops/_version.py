"""The version, below every layer so that any of them can read it."""

__version__ = "0.2.0"
