"""Names for the types that recur in envcore and its plugins.

Several stand for `Any`, because the real type depends on a space or on a library that is optional.
Their names still tell a reader what the value is.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

__all__ = [
    "Action",
    "AnyArray",
    "AnySpace",
    "Batch",
    "DType",
    "Info",
    "Json",
    "JsonObject",
    "NumpyArray",
    "Observation",
    "OptionDict",
    "OptionMap",
    "PolicyFactory",
    "ReadOnlyInfo",
    "Rendering",
    "ResetResult",
    "SingleEnv",
    "StepResult",
    "Unchecked",
]

Observation: TypeAlias = Any  # a member of an observation space, or a batch of them
Action: TypeAlias = Any  # a member of an action space, or a batch of them
Info: TypeAlias = dict[str, Any]
ReadOnlyInfo: TypeAlias = Mapping[str, Any]
ResetResult: TypeAlias = tuple[Observation, Info]
# The reward, `terminated` and `truncated` are numbers for one env, and arrays for a batch.
StepResult: TypeAlias = tuple[Observation, Any, Any, Any, Info]
Rendering: TypeAlias = Any  # what `render` returns: a frame, one per env, a list of them, or None

NumpyArray: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
AnyArray: TypeAlias = Any  # an array of NumPy, JAX or torch, or a plain number

Unchecked: TypeAlias = Any  # a value as a user gave it, which may be anything until it is checked
OptionDict: TypeAlias = dict[str, Unchecked]
OptionMap: TypeAlias = Mapping[str, Unchecked]

Json: TypeAlias = Any  # what `json.loads` returns
JsonObject: TypeAlias = dict[str, Json]

PolicyFactory: TypeAlias = Callable[..., Any]  # takes a batch and options, and returns a policy

if TYPE_CHECKING:
    SingleEnv: TypeAlias = gymnasium.Env[Observation, Action]
    Batch: TypeAlias = VectorEnv[Observation, Action, AnyArray]
    AnySpace: TypeAlias = gymnasium.Space[Any]
else:  # the number of type parameters differs between Gymnasium's releases
    SingleEnv, Batch, AnySpace = gymnasium.Env, VectorEnv, gymnasium.Space
