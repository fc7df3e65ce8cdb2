"""A fold over the results of a formula, which are never stored."""

from dataclasses import dataclass, replace

from numbaops._core.fold import Fold, State
from numbaops._core.formulas import Formula
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.stages import Adaptor, Partial
from numbaops._core.types import Value


@dataclass(frozen=True)
class Mapped(Adaptor):
    """`inner`, whose first input is the `formula` of the first `count` inputs here."""

    formula: Formula
    count: int
    # Whether it must go on when the result is decided, since further elements can cause a warning.
    reads_all: bool = False
    # Whether the formula is slow on a few elements at a time, as one that calls NumPy's loops is.
    needs_batches: bool = False

    def absorb(self, block: State, *operands: Value) -> State:
        value = self.formula(*operands[: self.count])
        return self.inner.absorb(block, value, *operands[self.count :])

    def decided(self, state: State) -> Value:
        return None if self.reads_all else self.inner.decided(state)

    def for_constant_inputs(self, constant: tuple[bool, ...]) -> Fold:
        return replace(self, inner=self.inner.for_constant_inputs((False, *constant[self.count :])))

    def for_increasing_index(self, greatest: int) -> Fold:
        return replace(self, inner=self.inner.for_increasing_index(greatest))

    def for_long_blocks(self) -> Fold | None:
        variant = self.inner.for_long_blocks()
        return variant and replace(self, inner=variant)

    def scaled_variants(self) -> tuple["Mapped", ...]:
        return tuple(replace(self, inner=variant) for variant in self.inner.scaled_variants())

    def self_scaling(self) -> Fold:
        return replace(self, inner=overflow_safe(self.inner))


def split_for_batches(fold: Fold) -> tuple[Mapped, Fold] | None:
    """The part of `fold` that `needs_batches`, if any, and the fold of its stored results.

    That fold has the same inputs, but for the results in place of the first.
    """
    mapped = fold.inner if isinstance(fold, Partial) else fold
    if not (isinstance(mapped, Mapped) and mapped.needs_batches):
        return None
    rest = replace(mapped, formula=Formula(_first, mapped.formula.result))
    return mapped, Partial(rest) if isinstance(fold, Partial) else rest


def _first(value: Value, *unused: Value) -> Value:
    return value
