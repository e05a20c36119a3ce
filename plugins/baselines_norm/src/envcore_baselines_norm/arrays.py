"""NumPy, torch and JAX arrays through one interface, each on its own device."""

import functools
from typing import Any

import array_api_compat
import numpy as np

from envcore.trees import to_numpy


def namespace(array: Any) -> Any:
    # NumPy itself, because the compatibility layer costs more than a small batch's arithmetic.
    return (
        np
        if isinstance(array, np.ndarray | np.generic)
        else array_api_compat.array_namespace(array)
    )


def as_array(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value
    is_foreign = array_api_compat.is_array_api_obj(value) and not isinstance(value, np.generic)
    return value if is_foreign else np.asarray(value)


def cast(array: Any, dtype: Any) -> Any:
    if isinstance(array, np.ndarray | np.generic):
        return array.astype(dtype, copy=False)
    return namespace(array).astype(array, dtype, copy=False)


def copy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy()
    return value.clone() if array_api_compat.is_torch_array(value) else value  # JAX's never change


@functools.cache
def _widest_float(xp: Any, device: Any) -> Any:
    floats = xp.__array_namespace_info__().dtypes(device=device, kind="real floating")
    return floats.get("float64", xp.float32)


def widen(array: Any) -> Any:
    """In float64, where the library has it on that device."""
    xp = namespace(array)
    return cast(
        array, np.float64 if xp is np else _widest_float(xp, array_api_compat.device(array))
    )


def narrow(wide: Any, original: Any) -> Any:
    """Floats keep their precision, and integers become float32."""
    xp = namespace(original)
    is_float = (
        original.dtype.kind == "f" if xp is np else xp.isdtype(original.dtype, "real floating")
    )
    return cast(wide, original.dtype if is_float else xp.float32)


def like(values: Any, model: Any) -> Any:
    """`values` in the library, device and dtype of `model`. Free if they are there already."""
    xp = namespace(model)
    if xp is np:
        return cast(
            values if isinstance(values, np.ndarray | np.generic) else to_numpy(values), model.dtype
        )
    device = array_api_compat.device(model)
    if namespace(values) is xp and array_api_compat.device(values) == device:
        return cast(values, model.dtype)
    return xp.asarray(np.array(to_numpy(values)), dtype=model.dtype, device=device)


def detached(array: Any) -> Any:
    return array.detach() if hasattr(array, "detach") else array


def all_finite(array: Any) -> bool:
    """Only this one flag leaves the device."""
    if isinstance(array, np.ndarray | np.generic):
        return bool(np.count_nonzero(np.isfinite(array)) == array.size)
    xp = namespace(array)
    return bool(xp.all(xp.isfinite(array)))
