"""Names for the types of arrays. They are not in `jit`, so that reading a store loads no Numba."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array, passed by reference
