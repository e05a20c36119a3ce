"""Type names. Apart from `jit`, so that reading a store does not load Numba."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array, passed by reference
