"""Loads upstream's tasks."""

import contextlib
import dataclasses
import functools
import inspect
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import brax.envs
import mujoco
import numpy as np
from brax.io import mjcf

from envcore import OptionError
from envcore.errors import summarize
from envcore.jax_batch import JaxTask, PureEnv, Source, accept_old_clip_names, prepare_jax
from envcore.options import freeze, refuse_text_for_flags, reject_unknown
from envcore.toolkit.aliases import OptionDict, Unchecked
from envcore.toolkit.mujoco_log import no_log_file
from envcore.toolkit.patching import patched
from envcore_brax.config import BraxConfig
from envcore_brax.scenery import scenery_of

_USUAL_SECONDS = 0.05  # for the frame rate of an env that has no dt

brax.envs.Env.register(PureEnv)  # its SAC asks, before it applies its own wrapper


class _WithEvenSolmix:
    """A model of MuJoCo 4, with the `geom_solmix` that Brax checks and never uses."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self.geom_solmix = model, np.ones(model.ngeom)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


if not hasattr(mujoco.MjModel, "geom_solmix"):  # each pipeline's `init` checks it anew
    mjcf.validate_model = lambda mj, check=mjcf.validate_model: check(_WithEvenSolmix(mj))


def task_options(env_name: str) -> OptionDict:
    """List the options of upstream's task with their defaults. That of `n_frames` varies."""
    parameters = inspect.signature(brax.envs._envs[env_name]).parameters.values()
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    return {name: value for name, value in defaults.items() if name != "backend"} | {
        "n_frames": None
    }


def load(config: BraxConfig, also_known: Iterable[str] = ()) -> tuple[Any, JaxTask]:
    """Load upstream's env, and return it with its `JaxTask`.

    Equal settings get the same objects, and so share their compiled code.
    """
    prepare_jax()
    reject_unknown(config.options, [*task_options(config.env_name), *also_known], config.env_name)
    refuse_text_for_flags(config.options, task_options(config.env_name))
    return _load(config.env_name, config.backend, freeze(config.options), config.action_repeat)


@functools.lru_cache(maxsize=16)
def _load(env_name: str, backend: str, options: Unchecked, repeat: int) -> tuple[Any, JaxTask]:
    if env_name == "swimmer":
        mend_fluids()
    try:
        with loading_quietly():
            env = brax.envs.get_environment(env_name, backend=backend, **options.value)
    except (NotImplementedError, TypeError, ValueError) as error:
        raise OptionError(
            f"Brax refused {env_name} with {options.value}: {summarize(error)}"
        ) from error
    return env, as_task(f"{env_name} ({backend})", env, repeat)


def mend_fluids() -> None:
    """Let Brax's forces of water and air run on today's JAX."""
    accept_old_clip_names("brax.fluid")


@contextlib.contextmanager
def loading_quietly() -> Iterator[None]:
    """Construct an env in this block, with no log file and no remark that MJX succeeds Brax."""
    with warnings.catch_warnings(), no_log_file():
        warnings.filterwarnings("ignore", "Brax System")
        yield


def as_task(name: str, env: Any, repeat: int) -> JaxTask:
    """Describe an env to the JAX batch. One with no MuJoCo model cannot be drawn."""
    task = JaxTask(
        name=name,
        reset=env.reset,
        step=env.step,
        action_size=env.action_size,
        seconds_per_step=float(getattr(env, "dt", _USUAL_SECONDS)) * repeat,
        action_repeat=repeat,
        is_told_steps=True,
    )
    system = getattr(env, "sys", None)
    using = functools.partial(patched, env.unwrapped, "sys")
    backend = getattr(env, "backend", "none")  # an env may have no physics
    task = dataclasses.replace(task, source=Source(env, backend, "sys", system, using))
    if (model := getattr(system, "mj_model", None)) is None:
        return task
    return dataclasses.replace(
        task,
        pose=lambda state: {"qpos": state.pipeline_state.q} if state.pipeline_state else {},
        open_studio=scenery_of(model).open,
    )
