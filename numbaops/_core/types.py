"""Names for the kinds of value that recur in the package, and that no one class describes."""

from collections.abc import Mapping
from typing import Any, TypeAlias

# An array of any kind that an op takes: NumPy's, a GPU's, dask's, a tensor or a graph symbol.
AnyArray: TypeAlias = Any
# An array as a back end holds it: NumPy's on the CPU, and a view of device memory on a GPU.
BackendArray: TypeAlias = Any
# An operand of maths that is written once: a traced value, or a NumPy array or scalar.
Value: TypeAlias = Any
# An argument as the user passed it, before it has been checked.
Argument: TypeAlias = Any
# An op's parameters by name, which are its arguments other than arrays.
Params: TypeAlias = Mapping[str, Any]
