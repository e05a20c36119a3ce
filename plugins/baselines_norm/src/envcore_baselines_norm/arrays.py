"""NumPy, torch and JAX arrays through one interface, each on its own device."""

import functools
import math
import threading
from typing import Any, TypeAlias

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import AnyArray, NumpyArray
from envcore.toolkit.trees import to_numpy

Namespace: TypeAlias = Any  # the array API module of NumPy, JAX or torch

LARGE = 8192  # numbers; from here on, passes over memory cost more than calls
_MOST_JOINED = 32
_NUMPY = (np.ndarray, np.generic)
_scratch = threading.local()


def namespace(array: AnyArray) -> Namespace:
    """Return the array library of an array."""
    # NumPy itself, because the compatibility layer costs more than a small batch's arithmetic.
    return np if isinstance(array, _NUMPY) else array_api_compat.array_namespace(array)


def as_array(value: AnyArray) -> AnyArray:
    """Return an array of any library unchanged, and convert anything else to NumPy."""
    if isinstance(value, np.ndarray):
        return value
    is_foreign = array_api_compat.is_array_api_obj(value) and not isinstance(value, np.generic)
    return value if is_foreign else np.asarray(value)


def cast(array: AnyArray, dtype: Any) -> AnyArray:
    """Convert an array to a dtype, copying only if it must."""
    if isinstance(array, _NUMPY):
        return array.astype(dtype, copy=False)
    return namespace(array).astype(array, dtype, copy=False)


def copy(value: AnyArray) -> AnyArray:
    """Copy an array that could be changed in place."""
    if isinstance(value, np.ndarray):
        return value.copy()
    return value.clone() if array_api_compat.is_torch_array(value) else value  # JAX's never change


@functools.cache
def _widest_float(xp: Namespace, device: Any) -> Any:
    floats = xp.__array_namespace_info__().dtypes(device=device, kind="real floating")
    return floats.get("float64", xp.float32)


def widen(array: AnyArray) -> AnyArray:
    """Convert to float64, or to float32 where the library has no float64 on that device."""
    xp = namespace(array)
    return cast(
        array, np.float64 if xp is np else _widest_float(xp, array_api_compat.device(array))
    )


def scratch_copy(array: NumpyArray) -> NDArray[np.float64]:
    """Copy to float64, into memory that this thread's next call may reuse.

    Fresh memory would cost more than the sums that follow.
    """
    if array.size < LARGE:
        return array.astype(np.float64)
    if len(getattr(_scratch, "numbers", ())) < array.size:
        _scratch.numbers = np.empty(array.size)
    wide: NDArray[np.float64] = _scratch.numbers[: array.size].reshape(array.shape)
    wide[...] = array
    return wide


def _joinable(wide: NDArray[np.float64]) -> int:
    """Choose how many rows to treat as one, since NumPy loops slowly over short ones."""
    return math.gcd(len(wide), _MOST_JOINED) if wide.size >= LARGE and wide.ndim > 1 else 1


def apply_by_row(operation: np.ufunc, wide: NDArray[np.float64], row: NDArray[np.float64]) -> None:
    """Combine each row of `wide` with `row`, in place."""
    if (joined := _joinable(wide)) > 1 and wide.shape[1:] == row.shape:
        wide, row = wide.reshape(len(wide) // joined, -1), np.tile(row.ravel(), joined)
    operation(wide, row, out=wide)


def mean_of_rows(wide: NDArray[np.float64], power: int) -> AnyArray:
    """Average the rows, or their squares. `einsum` is fast, and silent about overflow."""
    subscripts, joined = ",".join(["i..."] * power) + "->...", _joinable(wide)
    if joined == 1:
        return np.einsum(subscripts, *[wide] * power) / max(len(wide), 1)
    sums = np.einsum(subscripts, *[wide.reshape(len(wide) // joined, -1)] * power)
    return np.einsum("i...->...", sums.reshape(joined, *wide.shape[1:])) / len(wide)


def narrow(wide: AnyArray, original: AnyArray) -> AnyArray:
    """Convert back to the original's float type, or to float32 if that held integers."""
    xp = namespace(original)
    is_float = (
        original.dtype.kind == "f" if xp is np else xp.isdtype(original.dtype, "real floating")
    )
    return cast(wide, original.dtype if is_float else xp.float32)


def like(values: AnyArray, model: AnyArray) -> AnyArray:
    """Convert `values` to the library, device and dtype of `model`, if they are not there."""
    if isinstance(values, _NUMPY) and isinstance(model, _NUMPY) and values.dtype == model.dtype:
        return values
    xp = namespace(model)
    if xp is np:
        return cast(values if isinstance(values, _NUMPY) else to_numpy(values), model.dtype)
    device = array_api_compat.device(model)
    if namespace(values) is xp and array_api_compat.device(values) == device:
        return cast(values, model.dtype)
    return xp.asarray(np.array(to_numpy(values)), dtype=model.dtype, device=device)


def detached(array: AnyArray) -> AnyArray:
    """Cut a tensor off from its gradients, and return any other array unchanged."""
    return array.detach() if hasattr(array, "detach") else array


def all_finite(array: AnyArray) -> bool:
    """Return whether every number is finite. Only that one flag leaves the device."""
    if isinstance(array, _NUMPY):
        return bool(np.count_nonzero(np.isfinite(array)) == array.size)
    xp = namespace(array)
    return bool(xp.all(xp.isfinite(array)))
