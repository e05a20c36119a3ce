"""Checks an env's page against the env itself."""

import ast
import re

from gymnasium.spaces import Dict

from envcore.toolkit.hosting import REGISTRY
from envcore.toolkit.pages import read_page


def _shapes_in(rows):
    shapes = {}
    for place, _ in rows:
        if indexes := re.fullmatch(r"(.*)\[(\d+)(?::(\d+))?\]", place):
            key, first, stop = indexes.groups()
            assert shapes.get(key, (0,)) == (int(first),)
            shapes[key] = (int(stop or int(first) + 1),)
        else:
            key, _, shape = place.partition(" ")
            shapes[key] = ast.literal_eval(shape)
    return shapes


def _shapes_of(space, path=""):
    if not isinstance(space, Dict):
        return {path: space.shape}
    parts = (_shapes_of(one, f"{path}/{key}".lstrip("/")) for key, one in space.items())
    return {key: shape for part in parts for key, shape in part.items()}


def require_true_indexes(env_id, observation_space, action_space):
    page = read_page(env_id)
    assert _shapes_in(page["Observation"][1]) == _shapes_of(observation_space), env_id
    assert _shapes_in(page["Action"][1]) == _shapes_of(action_space), env_id


def require_true_defaults(env_id):
    real = REGISTRY.call(REGISTRY.owner("env", env_id).hooks, "describe_options", env_id=env_id)
    for names, defaults, _ in read_page(env_id)["Options"][1]:
        assert tuple(real[name] for name in names.split(", ")) == ast.literal_eval(
            f"{defaults},"
        ), (env_id, names)
