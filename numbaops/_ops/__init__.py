"""The public functions, a module or a folder per family. Importing one registers its ops."""

from types import ModuleType


def import_all() -> tuple[ModuleType, ...]:
    """Import every module of public functions, and return them."""
    from numbaops._ops import bins, labels, scans, sets
    from numbaops._ops.elementwise import creation, predicates
    from numbaops._ops.order import quantiles, robust, sorting
    from numbaops._ops.reductions import extremes, fits, logic, moments, statistics, sums
    from numbaops._ops.windows import ewm, fills, moving, order, skew_kurt

    return (
        *(bins, labels, scans, sets, creation, predicates, quantiles, robust, sorting),
        *(extremes, fits, logic, moments, statistics, sums, ewm, fills, moving, order, skew_kurt),
    )
