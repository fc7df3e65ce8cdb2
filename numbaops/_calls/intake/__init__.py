"""The one place where an argument becomes an array and its gaps.

`read` takes any object apart into a `Column`, and the other functions here are built on it. No
library but NumPy is imported: another library's objects can only arrive once it has been loaded.
"""

from numbaops._calls.intake.axes import aligned
from numbaops._calls.intake.column import Column
from numbaops._calls.intake.comparing import alike, comparable
from numbaops._calls.intake.kinds import (
    is_convertible,
    is_foreign,
    is_masked,
    is_several,
    operand_or_text,
)
from numbaops._calls.intake.literals import ids
from numbaops._calls.intake.reading import (
    array_of,
    converts_to_masked,
    read,
    refuse_order,
    values_of,
)
from numbaops._calls.intake.units import refuse_quantity, unit_of

__all__ = [
    "Column",
    "aligned",
    "alike",
    "array_of",
    "comparable",
    "converts_to_masked",
    "ids",
    "is_convertible",
    "is_foreign",
    "is_masked",
    "is_several",
    "operand_or_text",
    "read",
    "refuse_order",
    "refuse_quantity",
    "unit_of",
    "values_of",
]
