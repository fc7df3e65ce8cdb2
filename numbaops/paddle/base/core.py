"""What the installation can do, under the names of Paddle's extension module."""

from numbaops._calls.devices import cuda_status
from numbaops.paddle import _types
from numbaops.paddle._context import CPUPlace, CUDAPlace, PlaceLike, place_of

__all__ = ["CPUPlace", "CUDAPlace", "VarDesc", "is_bfloat16_supported", "is_compiled_with_cuda"]


class VarDesc:
    """Holds `VarType`, the numbered dtypes. They are accepted wherever a dtype is."""

    VarType = _types.VarType


def is_compiled_with_cuda() -> bool:
    """Whether a `CUDAPlace` can be used: there is a GPU, and the extra `cuda` is installed."""
    return not cuda_status().startswith("unavailable")


def is_bfloat16_supported(place: PlaceLike) -> bool:
    """Whether bfloat16 works on `place`. It does on every place that can be used."""
    return isinstance(place_of(place), CPUPlace) or is_compiled_with_cuda()
