"""The ops that give a value per element: its group's, or that of a scan within its group.

Their arrays are the values and the codes. The parameter `gap` is the 0-d result for an element
without a group, or None if it is known that there is no such element.
"""

import numpy as np

from numbaops._calls.common.backends import filled
from numbaops._calls.common.exact_casts import BY_NO_GROUP, storable
from numbaops._calls.labels import factorization, gather
from numbaops._calls.labels.batches import Batch, mapped
from numbaops._calls.labels.coding import Coding, check_fit, spread_shape
from numbaops._calls.labels.group_scans import RunningCount, Shift
from numbaops._calls.labels.reduce import Grouped
from numbaops._calls.scans import Scan
from numbaops._core import dtypes, labels
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes, may_equal
from numbaops._core.op import Spec
from numbaops._core.types import AnyArray, Argument


def expanded(
    backend: Backend, values: AnyArray, coded: Coded, axes: Axes, gap: np.ndarray | None
) -> AnyArray:
    """Each element's entry in `values`, whose axis of groups gives way to the labelled `axes`."""
    if not coded.count:
        shape = spread_shape(values.shape, axes, coded.codes.shape)
        return filled(backend, values, shape, (values if gap is None else gap).dtype, gap)
    if gap is not None:
        values = storable(backend, values, gap.dtype, BY_NO_GROUP)
    found = gather.pick(values, factorization.numbers(backend, coded, 0), axes[0])
    if gap is not None:
        after = (1,) * (len(values.shape) - axes[0] - 1)
        numbers = factorization.numbers(backend, coded, coded.count)
        operands = found, backend.reshape(numbers, numbers.shape + after), np.array(coded.count)
        out = found if found.dtype == gap.dtype else None
        found = backend.evaluate(Formula(labels.if_member, gap.dtype), *operands, gap, out=out)
    return gather.unmerged(found, axes)


class Expansion(Grouped):
    """Gives each element its group's value. It has no plain op."""

    def infer(
        self,
        values: AnyArray,
        codes: AnyArray,
        *,
        coding: Coding,
        gap: np.ndarray | None,
        axis: Axes,
    ) -> Spec:
        if not may_equal((length := values.shape[axis[0]],), (coding.length,)):
            raise ValueError(
                f"values has {length} entries along axis {axis[0]}, "
                f"but there are {coding.length} groups"
            )
        dtype = values.dtype if gap is None else gap.dtype
        return Spec(spread_shape(values.shape, axis, codes.shape), dtype)

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        values, codes = arrays
        coded = params.pop("coding").of(backend, codes)
        self.infer(values, codes, coding=Coding(coded.count), **params)
        return expanded(backend, values, coded, params["axis"], params["gap"])


class GroupedScan(Grouped):
    """A scan, fill or window within each group. Its `axis` is a tuple of one."""

    def infer(
        self, *arrays: AnyArray, coding: Coding, gap: np.ndarray | None, **params: Argument
    ) -> Spec:
        a, *others, codes = arrays
        check_fit(codes.shape, a.shape, params["axis"])
        shape, dtype = self.plain.infer(a, *others, **params | {"axis": params["axis"][0]})
        if not may_equal(shape, a.shape):
            raise ValueError(
                f"by label, the second array must broadcast to the shape {a.shape} of a: swap them"
            )
        return Spec(a.shape, dtypes.native(dtype) if gap is None else gap.dtype)

    def run(self, backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
        (*own, codes), dtype = arrays, self.infer(*arrays, **params).dtype
        coded, gap = params.pop("coding").of(backend, codes), params.pop("gap")
        kernel, axes = backend.kernel_of(self.plain), params["axis"]
        # These ops are a single fold, for which a back end may need no batches.
        if isinstance(self.plain, Scan | Shift | RunningCount) and len(own[0].shape) == 1:
            fold = self.plain.as_fold(own[0].dtype, **params)
            if fold and fold.result_dtypes() == (dtype,):
                found = backend.accumulate_by(fold, own[0], coded, gap)
                if found is not None:
                    return found

        def scan(batch: Batch) -> AnyArray:
            found = kernel(*batch.arrays, **params | {"axis": axes[0] + 1})
            return storable(backend, found, dtype, BY_NO_GROUP)

        return mapped(backend, scan, own, axes, coded, dtype, gap)
