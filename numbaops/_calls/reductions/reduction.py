"""What every reduction does around its reducer: arguments, inference, kernels and warnings.

A reduction's arrays are `(a, where, second)`; the last is `weights` or `mean`. Its parameters are
`axis` (a sorted tuple), `keepdims`, `dtype` (the result's), those options that were given, and
`has_mean` if `mean` was.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from numbaops._calls.common import arguments, warning
from numbaops._calls.common.arguments import NO_VALUE
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.functions import Function, Request, converts_quietly
from numbaops._calls.reductions.tasks import Task, Types, inputs, packed
from numbaops._calls.reductions.weights import aligned, widened
from numbaops._core import dtypes, layout
from numbaops._core.dispatch import NoKernel, operand, spec_of
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.layout import Axes
from numbaops._core.op import Rule, Spec
from numbaops._core.plans import planner
from numbaops._core.reducers.sums import Product
from numbaops._core.types import AnyArray, Argument


class Reduction(Function):
    """The op that computes NumPy's `reference` with the task that `bind(types, **options)` gives.

    Args:
        skips: The kinds of dtype in which it skips NaN or NaT.
        needs_values: Whether a slice without values is an error, unless `initial`, `default` or
            `min_count` gives it a result.
        floats_only: Whether NumPy is left to compute it in a `dtype` that loses fractions or
            imaginary parts.
    """

    array_names = "out", "where", "weights", "mean", "b", "y"
    converts_literals = plans_on_gpu = True

    def __init__(
        self,
        reference: Callable[..., AnyArray],
        bind: Callable[..., Task],
        *,
        skips: str = "",
        needs_values: bool = False,
        floats_only: bool = False,
        gradients: tuple[Rule | None, ...] = (),
    ) -> None:
        super().__init__(reference, gradients)
        self.bind, self.skips = bind, skips
        self.needs_values, self.floats_only = needs_values, floats_only

    def accept(
        self,
        a: AnyArray,
        axis: Argument = None,
        dtype: Argument = None,
        out: AnyArray = None,
        keepdims: Argument = False,
        where: AnyArray = True,
        weights: AnyArray = None,
        mean: Argument = NO_VALUE,
        **options: Argument,
    ) -> Request:
        a, mask = operand(a), arguments.mask_of(where)
        out = arguments.output_of(arguments.only_output(out))
        second = None if mean is NO_VALUE else operand(mean)
        shape, source = spec_of(a)
        kinds = "c" if source.kind == "c" else "fc"
        if self.floats_only and dtype is not None and dtypes.kind(np.dtype(dtype)) not in kinds:
            raise NoKernel(f"{source} values in dtype {np.dtype(dtype)}")
        axes = arguments.axes_of(self.reference, axis, len(shape))
        if second is not None:
            if weights is not None:
                raise ValueError("mean and weights can't be provided simultaneously.")
            options["has_mean"] = True
        if weights is not None:
            second = aligned("weights", operand(weights), shape, axis)
            source = widened(source, spec_of(second).dtype) if dtype is None else source
        result = arguments.result_dtype(self.reference, source, dtype, out)
        keepdims = keepdims is not NO_VALUE and bool(keepdims)
        if (initial := options.get("initial")) is not None:
            options["initial"] = arguments.scalar(initial, result)[()]
        if out is not None:
            wanted = layout.reduced_shape(shape, axes, keepdims)
            self._check_output(out, shape, axis, wanted, keepdims)
        casts_complex = source.kind == "c" and dtype is not None
        is_quiet = initial is None or converts_quietly(initial, options["initial"])
        repeatable = weights is None and is_quiet and not casts_complex
        params = {"axis": axes, "keepdims": keepdims, "dtype": result, **options}
        return Request((a, mask, second), params, out, repeatable)

    def leader(self, a: AnyArray, second: AnyArray) -> AnyArray:
        """The array or spec `a`, in the shape to which all other operands must broadcast."""
        return a

    def infer(
        self, a: Spec, where: Spec | None, *others: Spec | None, **params: Argument
    ) -> AnyArray:
        a = self.leader(a, others[0])
        kinds = self.task(a, where, *others, **params).reducer.output_dtypes
        shape = layout.reduced_shape(a.shape, params["axis"], params["keepdims"])
        return packed([Spec(shape, dtype) for dtype in kinds])

    def plan(
        self, a: AnyArray, where: AnyArray, *others: AnyArray, **params: Argument
    ) -> Callable[..., AnyArray]:
        a = self.leader(a, others[0])
        task = self.task(a, where, *others, **params)
        axes, keepdims, settings = params["axis"], params["keepdims"], task.settings
        layouts = tuple(map(layout.of, inputs(a, where, *others)))
        kinds = tuple([setting.dtype for setting in settings])
        kernel = cpu.fold_plan(task.reducer, layouts, kinds, axes, keepdims)
        has_one_input = len(layouts) == 1
        # A real product can tell an overflow from an infinity in the data without a second pass.
        is_product = isinstance(task.reducer, Product) and task.reducer.result.kind == "f"
        is_product = is_product and all(map(np.isfinite, settings))
        peak_layouts = tuple(map(layout.of, inputs(a, where)))
        peak: Any = None

        def peaks(arrays: tuple[AnyArray, ...]) -> np.ndarray:
            nonlocal peak
            peak = peak or cpu.fold_plan(task.peak(), peak_layouts, (), axes, keepdims)
            return peak(*arrays)[1]

        def run(
            a: np.ndarray, where: AnyArray = None, *others: AnyArray, out: AnyArray = None
        ) -> AnyArray:
            flags, result = (
                kernel(a, *settings)
                if has_one_input
                else kernel(*inputs(a, where, *others), *settings)
            )
            if flags == FLOAT_ERROR and is_product:
                warning.overflow("reduce")
            elif flags & (EMPTY | FLOAT_ERROR):
                task.report(flags, result, functools.partial(peaks, tuple(inputs(a, where))))
            if out is None:
                return result if result.ndim else result[()]
            np.copyto(out, result, casting="unsafe")
            return out

        def run_to_several(*arrays: AnyArray) -> tuple[AnyArray, ...]:
            _, *results = kernel(*inputs(*arrays), *settings)
            return tuple([result if result.ndim else result[()] for result in results])

        return run if len(task.reducer.output_dtypes) == 1 else run_to_several

    def cuda(
        self,
        a: AnyArray,
        where: AnyArray,
        *others: AnyArray,
        out: AnyArray = None,
        **params: Argument,
    ) -> AnyArray:
        a = self.leader(a, others[0])
        task = self.task(a, where, *others, **params)
        work = task.reducer, inputs(a, where, *others), task.settings, params["axis"]
        if len(task.reducer.output_dtypes) > 1:
            return tuple(cuda.results(*work, params["keepdims"]))
        # Reading the flags makes the host wait for the GPU, which only an error is worth.
        flags, result = cuda.reduce(*work, params["keepdims"], out=out, checked=task.may_raise)
        task.report_empty(flags)
        return result

    def plan_on_gpu(
        self, a: AnyArray, *others: AnyArray, **params: Argument
    ) -> Callable[[Any], Any] | None:
        task = self.task(a, *others, **params)
        if len(task.reducer.output_dtypes) > 1 or task.may_raise:
            return None
        run = cuda.fold_plan(task.reducer, [a], task.settings, params["axis"], params["keepdims"])
        return lambda view: run(view)[0]

    def task(
        self,
        a: AnyArray,
        where: AnyArray,
        second: AnyArray,
        third: AnyArray = None,
        *,
        axis: Axes,
        keepdims: bool,
        dtype: np.dtype,
        **options: Argument,
    ) -> Task:
        """Check a call on arrays or specs, with `a` in its full shape, and choose the reducer."""
        named = "mean" if "has_mean" in options else "weights"
        for name, array in (("where", where), (named, second), ("weights", third)):
            if array is not None:
                arguments.check_broadcast(name, array.shape, a.shape)
        if self.refuses_empty(options):
            self._check_values(a.shape, axis, where is not None, options)
        skip_nan = dtypes.kind(a.dtype) in self.skips
        kinds = [None if x is None else dtypes.native(x.dtype) for x in (second, third)]
        types = Types(dtypes.native(a.dtype), dtype, skip_nan, where is not None, *kinds)
        given = {name: x for name, x in options.items() if x is not None}
        # The bits are part of the key, because -0.0 and 0.0 compare equal.
        bits = given["initial"].tobytes() if "initial" in given else None
        return _bound(self, types, bits, **given)

    def refuses_empty(self, options: Mapping[str, Argument]) -> bool:
        """Whether a slice of length zero has no result under these options."""
        identity = None if self.needs_values and not options.get("min_count") else 0
        return options.get("initial", options.get("default", identity)) is None

    def default_task(self, source: np.dtype) -> Task:
        """The task of a call with nothing but an array of `source`."""
        dtype = arguments.result_dtype(self.reference, source, None, None)
        return self.task(Spec((), source), None, None, axis=(), keepdims=False, dtype=dtype)

    def _check_values(
        self, shape: Any, axes: Axes, masked: bool, options: Mapping[str, Argument]
    ) -> None:
        """Have NumPy raise its error if a slice is, or with a mask may be, without values."""
        if masked:
            self.reference(np.ones(1), where=np.ones(1, bool), initial=None)
        if any(shape[axis] == 0 for axis in axes):
            self.reference(np.ones(0), **({"initial": None} if "initial" in options else {}))

    def _check_output(
        self, out: AnyArray, shape: Any, axis: Argument, wanted: Any, keepdims: Argument
    ) -> None:
        if (ndim := len(spec_of(out).shape)) != len(wanted):
            # NumPy's own error names the ufunc, and callers match on that.
            wrong = np.empty((1,) * ndim, self.default_task(dtypes.FLOAT64).reducer.result)
            self.reference(np.ones((1,) * len(shape)), axis=axis, out=wrong, keepdims=keepdims)
        arguments.check_output_shape(out, wanted)


@planner
def _bound(op: Reduction, types: Types, bits: bytes | None, **options: Argument) -> Task:
    return op.bind(types, **options)
