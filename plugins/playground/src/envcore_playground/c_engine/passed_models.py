"""Finds how the MJX model that a task passes to the physics differs from the one that it loaded."""

import jax
import mujoco
import numpy as np
from mujoco import mjx
from mujoco.batch import MODEL_FIELDS

from envcore import OptionError
from envcore.jax_batch import named_leaves
from envcore_playground.c_engine.constants import with_constants
from envcore_playground.c_engine.model import as_mjx_reads
from envcore_playground.task_models import is_only_drawn, with_mjx_edits
from envcore_playground.upstream_types import MjxModel, UpstreamEnv


class PassedModels:
    """Turns each MJX model that a task passes into a model for the C engine, and per-env fields."""

    def __init__(self, env: UpstreamEnv) -> None:
        if env.mjx_model.impl.value != "jax":
            raise OptionError(
                "This task makes its model for Warp, whatever its config says. Pass "
                "impl=self._config.impl to mjx.put_model."
            )
        self._loaded = with_mjx_edits(env.mj_model, env.mjx_model)
        self._leaves = named_leaves(env.mjx_model)
        self.default = as_mjx_reads(self._loaded)
        # By the fields that JAX takes as constants, such as which geoms collide.
        self._models = {jax.tree.structure(env.mjx_model): self.default}

    def split(self, passed: MjxModel) -> tuple[mujoco.MjModel, dict[str, jax.Array]]:
        """Return a model with the same constants, and the fields that must be sent with a state."""
        if not isinstance(passed, mjx.Model):
            raise OptionError(
                f"This task passes a {type(passed).__name__} to the physics: pass its mjx_model."
            )
        if (structure := jax.tree.structure(passed)) not in self._models:
            kept = jax.tree.map_with_path(self._loaded_leaf, passed)
            self._models[structure] = as_mjx_reads(with_mjx_edits(self._loaded, kept))
        model, leaves = self._models[structure], named_leaves(passed)
        changed = {name: new for name, new in leaves.items() if self._differs(name, new)}
        if all(isinstance(leaf, jax.core.Tracer) for leaf in leaves.values()):
            # The whole model is an argument of a jitted function, MJX's own tables included.
            changed = {name: new for name, new in changed.items() if "_impl" not in name}
        for name in changed.keys() - MODEL_FIELDS:
            raise OptionError(
                f'This task changes its model\'s {name} as it runs, which needs impl="jax".'
            )
        return model, dict(sorted(with_constants(model, changed).items()))

    def _loaded_leaf(self, path: tuple[object, ...], leaf: jax.Array) -> jax.Array:
        loaded: jax.Array = self._leaves.get(jax.tree_util.keystr(path).removeprefix("."), leaf)
        return loaded

    def _differs(self, name: str, new: jax.Array) -> bool:
        old = self._leaves.get(name)
        if new is old or is_only_drawn(name) or not np.size(new):
            return False
        return isinstance(new, jax.core.Tracer) or old is None or not np.array_equal(old, new)
