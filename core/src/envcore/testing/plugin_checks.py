"""Checks of a plugin's discovery, wrappers and views."""

import contextlib
import functools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv

from envcore import api
from envcore._host.isolation import DEFAULT_SECONDS
from envcore._host.registry import DISABLE_VARIABLE, REGISTRY
from envcore.errors import EnvcoreError, summarize
from envcore.testing.env_checks import expect_frame, expect_in_space
from envcore.testing.subject import BATCH_SIZE, Broken, CannotRun, Check, Subject, expect, play

_SIMULATORS = {
    "jax",
    "torch",
    "numba",
    "pymunk",
    "pygame",
    "cv2",
    "zmq",
    "mujoco",
    "ray",
    "brax",
    "carla",
    "pybullet",
    "tensorflow",
}
_LIST_IMPORTS = "import sys, json, envcore; print(json.dumps(list(sys.modules)), end='')"


@functools.cache
def _import_alone(namespace: str | None) -> tuple[set[str], str]:
    """The packages that `import envcore` loads with only this plugin, and what it prints."""
    others = ",".join(plugin.name for plugin in REGISTRY.plugins if plugin.name != namespace)
    done = subprocess.run(
        [sys.executable, "-P", "-c", _LIST_IMPORTS],
        env={**os.environ, DISABLE_VARIABLE: others},
        capture_output=True,
        text=True,
        timeout=DEFAULT_SECONDS,
        check=True,
    )
    printed, bracket, names = done.stdout.rpartition("[")
    return {name.partition(".")[0] for name in json.loads(bracket + names)}, printed + done.stderr


def _no_simulator(subject: Subject) -> None:
    loaded = _SIMULATORS & _import_alone(subject.name)[0]
    expect(not loaded, f"import envcore loads {', '.join(sorted(loaded))}.")


def _light_and_silent(subject: Subject) -> None:
    (loaded, printed), (usual, usually_printed) = _import_alone(subject.name), _import_alone(None)
    expect(printed == usually_printed, f"import envcore prints {printed!r:.200}.")
    plugin = REGISTRY.plugin(subject.name)
    assert plugin is not None
    foreign = (
        loaded - usual - sys.stdlib_module_names - {plugin.entry_point.module.partition(".")[0]}
    )
    expect(not foreign, f"import envcore loads {', '.join(sorted(foreign))}.")


class _PlainEnv(gymnasium.Env[Any, Any]):
    """For wrappers and views that serve any env."""

    def __init__(self) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
        self.render_mode = "rgb_array"
        self.observation_space, self.action_space = Box(-1, 1, (3,)), Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 3).astype(np.float32), {}

    def step(self, action: Any) -> Any:
        return self.reset()[0], 1.0, bool(self.np_random.random() < 0.2), False, {}

    def render(self) -> Any:
        return np.full((64, 64, 3), 128, np.uint8)


@contextlib.contextmanager
def _host(env_id: str | None, num_envs: int | None) -> Iterator[Any]:
    if env_id is None:
        yield _PlainEnv() if num_envs is None else SyncVectorEnv([_PlainEnv] * num_envs)
    elif env_id in REGISTRY.names("env"):
        subject = Subject("env", env_id)
        with subject.make() as env:
            draws = "rgb_array" in env.unwrapped.metadata.get("render_modes", ())
        with subject.make(num_envs, **({"render_mode": "rgb_array"} if draws else {})) as env:
            yield env
    else:
        with contextlib.closing(
            api.make(env_id) if num_envs is None else api.make_vec(env_id, num_envs)
        ) as env:
            yield env


def _hosts(subject: Subject, named: str | None) -> list[str | None]:
    """The plugin's own envs, a plain one, then each other plugin's first."""
    namespace = subject.name.partition("/")[0]
    own = [env_id for env_id in REGISTRY.names("env") if env_id.startswith(f"{namespace}/")]
    others = [
        p.catalog.envs[0] for p in REGISTRY.working() if p.catalog.envs and p.name != namespace
    ]
    return (
        [named]
        if named
        else [*own, None, *(info.id for info in others if not info.nondeterministic)]
    )


def _try_on_hosts(
    subject: Subject, num_envs: int | None, attempt: Callable[[Any, Any], Callable[[], None]]
) -> list[Exception]:
    """`attempt` may refuse an env. What it returns must then pass. Gives refusals, if all do."""
    refusals = []
    with subject.setup(num_envs) as setup:
        for env_id in _hosts(subject, setup.env_id):
            with contextlib.ExitStack() as stack:
                try:
                    env = stack.enter_context(_host(env_id, num_envs))
                    verify = attempt(env, setup.options)
                except CannotRun:
                    continue
                except Exception as error:
                    refusals.append(error)
                    continue
                verify()
                return []
    return refusals


def _attempt(subject: Subject, env: Any, options: Any) -> Callable[[], None]:
    if subject.kind == "wrapper":
        return functools.partial(expect_in_space, api.wrap(env, subject.name, **options), 20)
    list(play(env, 2))
    drawn = api.render(env, subject.name, **options)

    def verify() -> None:
        frames = drawn if hasattr(env, "num_envs") else [drawn]
        expect(len(frames) == getattr(env, "num_envs", 1), "A batch did not get one frame per env.")
        for frame in frames:
            expect_frame(frame, "The view")

    return verify


def _works(subject: Subject) -> None:
    if refusals := _try_on_hosts(subject, None, functools.partial(_attempt, subject)):
        raise Broken(f"It works on no env. On the first: {summarize(refusals[0])}")


def _works_on_batches(subject: Subject) -> None:
    refusals = _try_on_hosts(subject, BATCH_SIZE, functools.partial(_attempt, subject))
    if refusals and not all(isinstance(error, EnvcoreError) for error in refusals):
        raise Broken(f"On a batch: {summarize(refusals[0])}")


_LATE = "Import the simulator inside make_env, not at the top of the plugin or its package."
PLUGIN_CHECKS = [
    Check("discovery_loads_no_simulator", _no_simulator, _LATE),
    Check("discovery_is_light_and_silent", _light_and_silent, f"{_LATE} Print nothing.", False),
]
ADDITION_CHECKS = [
    Check(
        "works",
        _works,
        "Mend its hook. If it needs options or a certain env, give them in kit_setup.",
    ),
    Check(
        "works_on_batches",
        _works_on_batches,
        "Serve a VectorEnv too, or refuse one with envcore.OptionError.",
        False,
    ),
]
