"""The public functions, a module per family. Importing this package registers them all."""

from numbaops._ops import (
    bins,
    creation,
    extremes,
    labels,
    logic,
    moments,
    predicates,
    quantiles,
    scans,
    sets,
    sorting,
    totals,
)

__all__ = [
    "bins",
    "creation",
    "extremes",
    "labels",
    "logic",
    "moments",
    "predicates",
    "quantiles",
    "scans",
    "sets",
    "sorting",
    "totals",
]
