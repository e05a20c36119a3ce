"""An ONNX network's inputs and outputs, and which of them is the action."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import onnx
from gymnasium.spaces import Discrete, MultiDiscrete

from envcore import OptionError, PolicyError
from envcore.errors import suggest
from envcore.toolkit.aliases import AnySpace, Batch, NumpyArray
from envcore_policies.fitting import Shape, channels_first, describe, with_channels_first

Decode: TypeAlias = Callable[[NumpyArray], NumpyArray]

_USUAL_OUTPUTS = ("continuous_actions", "actions", "action")
# Operators that leave each number as it is.
_RESHAPING = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Cast", "Slice", "Split")


class Tensor:
    """An input or output. In `shape`, which is one env's, -1 stands for any size."""

    def __init__(self, declared: Any) -> None:
        tensor = declared.type.tensor_type
        sizes = [one.dim_value or -1 for one in tensor.shape.dim]
        self.dtype = onnx.helper.tensor_dtype_to_np_dtype(
            tensor.elem_type or onnx.TensorProto.FLOAT
        )
        self._is_declared = tensor.HasField("shape")
        self.has_batch_axis = len(sizes) != 1 or sizes[0] in (-1, 1)
        self.shape: Shape = tuple(sizes[1:] if self.has_batch_axis else sizes)
        first = sizes[0] if sizes and self.has_batch_axis else 1
        self.batch = None if first == -1 else first

    def matches(self, shape: Shape, skipped_axes: int = 0) -> bool:
        """Tell whether it has this shape, after its first few axes."""
        own = self.shape[skipped_axes:]
        return not self._is_declared or (
            len(own) == len(shape) and all(a in (-1, b) for a, b in zip(own, shape, strict=True))
        )

    def fits(self, shape: Shape) -> bool:
        """Tell whether an observation is this input: as it is, flattened, or channels first."""
        is_flattened = self.shape == (math.prod(shape),)
        return self.matches(shape) or is_flattened or self.matches(channels_first(shape))

    def fitted(self, rows: NumpyArray) -> NumpyArray:
        """Give a batch of observations this input's type and layout."""
        rows = np.asarray(rows, self.dtype)
        if len(self.shape) == 1:
            return rows.reshape(len(rows), -1)
        if rows.ndim > 3 and not self.matches(rows.shape[1:]):
            return np.ascontiguousarray(with_channels_first(rows))
        return rows

    def row(self, rows: NumpyArray, index: int) -> NumpyArray:
        """Take one env's input from a batch."""
        return rows[index : index + 1] if self.has_batch_axis else np.asarray(rows[index])


def squashed_outputs(graph: Any) -> set[str]:
    """Name the values of a graph that come from a Tanh, and so lie in [-1, 1]."""
    squashed: set[str] = set()
    for node in graph.node:  # ONNX keeps them in the order of their use
        if node.op_type == "Tanh" or (node.op_type in _RESHAPING and node.input[0] in squashed):
            squashed.update(node.output)
    return squashed


def action_output(
    outputs: Mapping[str, Tensor], envs: Batch, chosen: str | None
) -> tuple[str, Decode]:
    """Find the output that holds the action, and the function that reads it from there."""
    space = envs.single_action_space
    if chosen is not None and chosen not in outputs:
        raise OptionError(f"The network has no output {chosen!r}. {suggest(chosen, outputs)}")
    named = [name for name in outputs if name in ([chosen] if chosen else _USUAL_OUTPUTS)]
    candidates = {name: outputs[name] for name in named or outputs}
    if isinstance(space, Discrete | MultiDiscrete):
        fitting = _discrete_outputs(candidates, space)
    else:
        fitting = {name: np.asarray for name, one in candidates.items() if _holds(one, space)}
    if len(fitting) != 1:
        sizes = ", ".join(f"{name} has {describe(one.shape)}" for name, one in outputs.items())
        remedy = "Choose one with the policy option output" if fitting else "Check the id"
        raise PolicyError(
            f"This env's actions are {space}, and of the network's outputs {sizes}. {remedy}."
        )
    return next(iter(fitting.items()))


def _holds(output: Tensor, space: AnySpace) -> bool:
    """Tell whether an output has the shape of an action, or of a chunk of them."""
    shape = space.shape
    return shape is not None and (
        output.matches(shape) or (shape != () and output.matches(shape, 1))
    )


def _discrete_outputs(
    outputs: Mapping[str, Tensor], space: "Discrete[Any] | MultiDiscrete"
) -> dict[str, Decode]:
    """Find the integers that are the actions, or else their logits.

    A float beside other outputs is never the action: it is a value, or a probability.
    """
    counts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec)

    def as_given(answers: NumpyArray) -> NumpyArray:
        if isinstance(space, Discrete) and answers.shape[1:] == (1,):
            answers = answers[:, 0]
        if ((answers < space.start) | (answers >= space.start + counts.reshape(space.shape))).any():
            raise PolicyError(f"The network gave an action outside {space}. Check the id.")
        return answers

    def likeliest(logits: NumpyArray) -> NumpyArray:
        parts = np.split(logits, np.cumsum(counts)[:-1], axis=-1)
        best = np.stack([part.argmax(axis=-1) for part in parts], axis=-1)
        return np.asarray(best.reshape(*logits.shape[:-1], *space.shape or ()) + space.start)

    shaped = [
        name
        for name, one in outputs.items()
        if _holds(one, space) or (isinstance(space, Discrete) and one.shape == (1,))
    ]
    if integers := [name for name in shaped if outputs[name].dtype.kind in "iu"]:
        return dict.fromkeys(integers, as_given)
    if logits := [name for name, one in outputs.items() if one.shape[-1:] == (counts.sum(),)]:
        return dict.fromkeys(logits, likeliest)
    return dict.fromkeys(shaped if len(outputs) == 1 else (), as_given)
