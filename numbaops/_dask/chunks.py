"""Holding each chunk of a dask array to what the array declares of it.

dask never checks a chunk against its array's `meta`, but our kernels are chosen from that alone.
A reader of NetCDF files can give masked chunks, and `map_blocks` can give any dtype.
"""

import functools
from typing import Any

import numpy as np


def as_declared(array: Any, *, masked_as_nan: bool = False) -> Any:
    """The dask array with each chunk a plain array of its dtype. A chunk that can't be, raises.

    Args:
        array: The dask array.
        masked_as_nan: Put NaN in place of masked values, for a caller that skips those.
    """
    convert = functools.partial(_converted, array.dtype, masked_as_nan)
    return array.map_blocks(convert, meta=array._meta, token="as-declared")


def _converted(dtype: np.dtype, masked_as_nan: bool, chunk: Any) -> np.ndarray:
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
