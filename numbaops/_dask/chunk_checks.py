"""Checking that each chunk of a dask array has the type and dtype that the array declares.

dask never checks a chunk against its array's `meta`, but our kernels are chosen from that alone.
A reader of NetCDF files can give masked chunks, and `map_blocks` can give any dtype.
"""

import functools

import dask.array as da
import numpy as np

from numbaops._core.types import AnyArray


def as_declared(array: da.Array, *, masked_as_nan: bool = False) -> da.Array:
    """The array with each chunk converted to a plain array of its dtype, or else raising.

    Args:
        array: The dask array.
        masked_as_nan: Put NaN in place of masked values, for a caller that skips those.
    """
    convert = functools.partial(_converted, array.dtype, masked_as_nan)
    return array.map_blocks(convert, meta=array._meta, token="as-declared")


def _converted(dtype: np.dtype, masked_as_nan: bool, chunk: AnyArray) -> np.ndarray:
    if masked_as_nan and isinstance(chunk, np.ma.MaskedArray):
        chunk = np.where(np.ma.getmaskarray(chunk), np.nan, np.asarray(chunk))
    if hasattr(chunk, "__array_function__") and type(chunk) not in (np.ndarray, np.memmap):
        raise TypeError(
            f"a chunk is a {type(chunk).__name__}, unlike its dask array's `meta`: declare that "
            "type in `meta`, or convert the chunks, as dask.array.ma.filled(x, np.nan) does"
        )
    chunk = np.asarray(chunk)
    # dask often declares too narrow a width for strings, and their kernels take any.
    is_text = chunk.dtype.kind == dtype.kind and dtype.kind in "SU"
    return chunk if is_text or chunk.dtype == dtype else _cast(chunk, dtype)


def _cast(chunk: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The chunk in the declared dtype. Floats may be rounded, and no other value may change."""
    kinds = chunk.dtype.kind + dtype.kind
    if kinds in ("ff", "fc", "cc"):
        return chunk.astype(dtype)
    if kinds[0] == kinds[1] or set(kinds) <= set("biuf"):
        with np.errstate(invalid="ignore", over="ignore"):
            cast = chunk.astype(dtype)
            # The first test misses digits lost to a float, and the second a sign that wraps around.
            is_kept = (cast == chunk) & (cast.astype(chunk.dtype) == chunk)
        if (is_kept | ((chunk != chunk) & (cast != cast))).all():
            return cast
    raise TypeError(
        f"a chunk holds values of dtype {chunk.dtype} that its dask array's dtype {dtype} can't "
        f"hold: declare the right dtype, as x.map_blocks(np.asarray, dtype='{chunk.dtype}') does"
    )
