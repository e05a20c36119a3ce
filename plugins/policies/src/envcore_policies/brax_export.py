"""Writes the policy of a checkpoint of Brax's as ONNX, with its normalisation inside."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from envcore import PolicyError
from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.atomic import PathLike, atomic_file
from envcore_policies.brax_checkpoint import Network
from envcore_policies.onnx_file import PRODUCER

INPUT, OUTPUT = "obs", "continuous_actions"  # as Playground's deployment scripts read them
_OPERATORS = {
    "relu": "Relu",
    "tanh": "Tanh",
    "elu": "Elu",
    "selu": "Selu",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
    "soft_sign": "Softsign",
    "leaky_relu": "LeakyRelu",
    "linear": "Identity",
}
_OPSET, _OPSET_WITH_GELU, _IR_VERSION = 17, 20, 9
_FLAX_EPSILON = 1e-6


class _Graph:
    """A chain of ONNX nodes. Each method takes the name of its input, and gives its output's."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []

    def node(self, operator: str, *inputs: str | NumpyArray, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._weight(one) for one in inputs]
        output = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _weight(self, values: NumpyArray) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def dense(self, value: str, layer: Mapping[str, NumpyArray], width: int | None = None) -> str:
        return self.node("Gemm", value, layer["kernel"][:, :width], layer["bias"][:width])

    def hidden(self, value: str, layers: Mapping[str, Any], count: int, activation: str) -> str:
        for index in range(count):
            value = self._activated(self.dense(value, layers[f"hidden_{index}"]), activation)
            if norm := layers.get(f"LayerNorm_{index}"):
                value = self.node(
                    "LayerNormalization", value, norm["scale"], norm["bias"], epsilon=_FLAX_EPSILON
                )
        return value

    def _activated(self, value: str, activation: str) -> str:
        if activation in ("silu", "swish"):
            return self.node("Mul", value, self.node("Sigmoid", value))
        if activation == "gelu":
            return self.node("Gelu", value, approximate="tanh")
        if activation not in _OPERATORS:
            known = ", ".join(["swish", "gelu", *_OPERATORS])
            raise PolicyError(
                f"The activation {activation} cannot be exported. These can: {known}."
            )
        return self.node(_OPERATORS[activation], value)


def export(network: Network, path: PathLike) -> None:
    """Write the deterministic policy, once ONNX Runtime has given Brax's own actions with it."""
    model = _model_of(network).SerializeToString()
    noise = np.random.default_rng(0).normal(size=(16, len(network.mean)))
    obs = (network.mean + network.std * noise).astype(np.float32)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    found, expected = session.run([OUTPUT], {INPUT: obs})[0], network.apply(True, obs, None)
    if not np.allclose(found, expected, rtol=1e-3, atol=1e-3):
        raise PolicyError(
            "The exported network would not give Brax's actions, so nothing was written. Score "
            "the checkpoint's folder itself."
        )
    with atomic_file(path) as draft:
        draft.write_bytes(model)


def _model_of(network: Network) -> Any:
    graph, settings, weights = _Graph(), network.settings, network.weights
    activation, size = settings["activation"], network.action_size
    value = graph.node("Div", graph.node("Sub", INPUT, network.mean), network.std)
    is_squashed = network.is_squashed
    layers = weights if is_squashed else weights["MLP_0"]
    count = sum(name.startswith("hidden_") for name in layers)
    if is_squashed:  # its last layer gives the means, and then the spreads
        value = graph.hidden(value, layers, count - 1, activation)
        value = graph.node("Tanh", graph.dense(value, layers[f"hidden_{count - 1}"], size))
    else:
        value = graph.dense(graph.hidden(value, layers, count, activation), weights["Dense_0"])
        if (scale := settings.get("mean_clip_scale")) is not None:
            value = graph.node("Mul", graph.node("Softsign", value), np.array(scale))
    graph.nodes[-1].output[0] = OUTPUT
    declared = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])]
        for name, width in ((INPUT, len(network.mean)), (OUTPUT, size))
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "policy", *declared, graph.weights),
        opset_imports=[
            helper.make_opsetid("", _OPSET_WITH_GELU if activation == "gelu" else _OPSET)
        ],
        ir_version=_IR_VERSION,
        producer_name=PRODUCER,
    )
