"""The one place where an argument becomes an array and its gaps.

`read` takes any object apart into a `Column`, and the other functions here are built on it. Those
in `keys` read text and categoricals as integers. No library but NumPy is imported: another
library's objects can only arrive once it has been loaded.
"""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from numbaops._core.imports import on_first_use

if TYPE_CHECKING:
    from numbaops._calls.intake.axes import aligned
    from numbaops._calls.intake.column import Column
    from numbaops._calls.intake.comparing import alike, comparable
    from numbaops._calls.intake.keys import matched, read_key, text_of
    from numbaops._calls.intake.kinds import (
        is_convertible,
        is_foreign,
        is_masked,
        is_several,
        operand_or_text,
    )
    from numbaops._calls.intake.literals import exact_array, ids
    from numbaops._calls.intake.reading import (
        array_of,
        converts_to_masked,
        read,
        refuse_order,
        values_of,
    )
    from numbaops._calls.intake.units import refuse_quantity, unit_of
else:
    __getattr__ = on_first_use()
