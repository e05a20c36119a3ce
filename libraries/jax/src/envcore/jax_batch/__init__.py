"""Gymnasium envs over any simulator with pure JAX `reset` and `step`. Importing it loads JAX."""

from envcore import KitSetup
from envcore.jax_batch.arrays import exporter, import_actions
from envcore.jax_batch.batch import JaxBatch
from envcore.jax_batch.callback_errors import keeping_errors
from envcore.jax_batch.clip_arguments import accept_old_clip_names
from envcore.jax_batch.contract import blame, check_contract
from envcore.jax_batch.envs import JaxEnv, JaxVectorEnv
from envcore.jax_batch.host_calls import HostCalls
from envcore.jax_batch.limits import env_with_length
from envcore.jax_batch.options import JaxOptions
from envcore.jax_batch.program import Result
from envcore.jax_batch.pure import PureEnv, PureState
from envcore.jax_batch.randomizers import named_leaves, random_fields
from envcore.jax_batch.runtime import find_device, prepare_jax
from envcore.jax_batch.snapshot import Snapshot
from envcore.jax_batch.studios import filming
from envcore.jax_batch.task import Device, JaxTask, Joystick, Painter, Source, State
from envcore.jax_batch.training import wrap_for_training

__all__ = [
    "KIT_SETUP",
    "Device",
    "HostCalls",
    "JaxBatch",
    "JaxEnv",
    "JaxOptions",
    "JaxTask",
    "JaxVectorEnv",
    "Joystick",
    "Painter",
    "PureEnv",
    "PureState",
    "Result",
    "Snapshot",
    "Source",
    "State",
    "accept_old_clip_names",
    "blame",
    "check_contract",
    "env_with_length",
    "exporter",
    "filming",
    "find_device",
    "import_actions",
    "keeping_errors",
    "named_leaves",
    "prepare_jax",
    "random_fields",
    "wrap_for_training",
]

# XLA rounds differently at each batch size, and a contact solver in float32 magnifies that.
KIT_SETUP = KitSetup(tolerance=1e-2, seconds=1800)
