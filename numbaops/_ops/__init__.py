"""The public functions, a module per family. Importing this package registers them all."""

from numbaops._ops import creation, extremes, logic, moments, predicates, scans, sets, totals

__all__ = ["creation", "extremes", "logic", "moments", "predicates", "scans", "sets", "totals"]
