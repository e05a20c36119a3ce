"""Actions in and results out, as NumPy, JAX or torch arrays."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from envcore.actions import check_shape, checked_action
from envcore.errors import SetupError
from envcore.jax_batch.task import Device
from envcore.toolkit.aliases import Action, AnyArray

ARRAY_TYPES = ("numpy", "jax", "torch")


def exporter(array_type: str, on_host: bool = False) -> Callable[[AnyArray], AnyArray]:
    """Return a function that converts an array of a `Result` to one that the caller may keep.

    Args:
        array_type: `"numpy"`, `"jax"` or `"torch"`.
        on_host: Whether the batch runs on the CPU.

    Raises:
        SetupError: Tensors are asked for, and torch is not installed.
    """
    if array_type == "numpy":
        return np.array
    if array_type == "jax":
        return lambda array: array
    try:
        import torch
    except ImportError as error:
        raise SetupError(
            'Tensors need PyTorch: run pip install torch, or use array_type="numpy".'
        ) from error
    if on_host:  # a small copy costs less than the DLPack handshake
        return lambda array: torch.from_numpy(np.array(array))
    from_dlpack: Callable[[AnyArray], AnyArray] = torch.from_dlpack
    return from_dlpack


def import_actions(actions: Action, shape: tuple[int, ...], device: Device) -> AnyArray:
    """Check actions and convert them to float32. Those on an accelerator get only a shape check.

    Args:
        actions: From NumPy, JAX or torch.
        shape: The shape that they must have.
        device: The batch's.

    Raises:
        ActionError: They are misshapen or not finite.
    """
    if hasattr(actions, "detach"):
        actions = actions.detach()
        if actions.device.type == "cpu":
            actions = (actions.float() if actions.element_size() < 4 else actions).numpy()
        else:
            # A copy, since the caller may refill the tensor while the step is still queued.
            actions = jnp.from_dlpack(actions.float().contiguous().clone())
    if isinstance(actions, jax.Array) and not isinstance(actions, jax.core.Tracer):
        if any(place.platform != "cpu" for place in actions.devices()):
            check_shape(actions.shape, shape)
            return jax.device_put(actions.astype(jnp.float32), device)
        actions = np.asarray(actions, np.float32 if actions.dtype.itemsize < 4 else None)
    return checked_action(actions, shape, np.float32, batched=len(shape) > 1)
