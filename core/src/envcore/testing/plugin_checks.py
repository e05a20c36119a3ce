"""Checks of a plugin's discovery."""

import functools
import json
import os
import subprocess
import sys

from envcore._host.extras import EXTRAS
from envcore._host.isolation import DEFAULT_SECONDS
from envcore._host.registry import DISABLE_VARIABLE, REGISTRY
from envcore.testing.subject import Check, Subject, expect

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
    """Import envcore with one plugin alone. Return the packages loaded, and what was printed."""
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
    # It may build on one of ours, as tasks for Playground do.
    own = {plugin.entry_point.module.partition(".")[0], *(f"envcore_{one}" for one in EXTRAS)}
    foreign = loaded - usual - sys.stdlib_module_names - own
    expect(not foreign, f"import envcore loads {', '.join(sorted(foreign))}.")


_LATE = "Import the simulator inside make_env, not at the top of the plugin or its package."
PLUGIN_CHECKS = [
    Check("discovery_loads_no_simulator", _no_simulator, _LATE),
    Check("discovery_is_light_and_silent", _light_and_silent, f"{_LATE} Print nothing.", False),
]
