"""The public functions, a module per family. Importing this package registers them all."""

from numbaops._ops import (
    bins,
    creation,
    exponential,
    extremes,
    fills,
    labels,
    logic,
    moments,
    predicates,
    quantiles,
    scans,
    sets,
    sorting,
    totals,
    window_order,
    windows,
)

__all__ = [
    "bins",
    "creation",
    "exponential",
    "extremes",
    "fills",
    "labels",
    "logic",
    "moments",
    "predicates",
    "quantiles",
    "scans",
    "sets",
    "sorting",
    "totals",
    "window_order",
    "windows",
]
