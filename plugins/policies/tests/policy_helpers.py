"""A small env, and networks for it."""

import gymnasium
import numpy as np
import onnx
from gymnasium.spaces import Box, Dict
from onnx import helper, numpy_helper

WEIGHTS = np.float32([[1, -2], [0.5, 1], [-1, 0.25]])


def space_of(sizes):
    if isinstance(sizes, dict):
        return Dict({key: space_of(size) for key, size in sizes.items()})
    return Box(-1, 1, np.atleast_1d(sizes).tolist())


class Drift(gymnasium.Env):
    """Pays for its first action. `keys` gives its observation's shape, or a dict of them."""

    def __init__(self, keys=None, bound=9):
        self.action_space, self.observation_space = Box(-bound, bound, (2,)), space_of(keys or 3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), float(action[0] + 2 * action[1]), False, False, {}


DRIFT = "policy_helpers:PoliciesDrift-v0"
gymnasium.register("PoliciesDrift-v0", Drift, max_episode_steps=6)


def linear(envs, key=None):
    return lambda obs: (obs[key] if key else obs) @ WEIGHTS


def save_network(path, nodes=None, inputs=None, outputs=None, weights=None, **keywords):
    def declared(shapes):
        return [
            helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, v) for k, v in shapes.items()
        ]

    graph = helper.make_graph(
        nodes or [helper.make_node("MatMul", ["obs", "w"], ["out"])],
        "net",
        declared(inputs or {"obs": [1, 3]}),
        declared(outputs or {"out": [1, 2]}),
        [numpy_helper.from_array(v, k) for k, v in (weights or {"w": WEIGHTS}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, path, **keywords)
    return path


def returns(result):
    return [row["return"] for row in result.episodes]
