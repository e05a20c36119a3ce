"""The id `isolated/Env-v0`, which runs any other id in another Python, with no plugin."""

import importlib.machinery
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import envcore
from envcore.hookspecs import AnyEnv
from envcore.isolated import KIT_SETUP
from envcore.isolated.options import WorkerOptions
from envcore.options import defaults_of, parse_options
from envcore.toolkit.aliases import OptionDict, OptionMap

_ID = "isolated/Env-v0"
_USAGE = (
    f"{_ID} needs the option id, and either requires or python. For example: envcore run {_ID} "
    """--option id=CartPole-v1 --option 'requires=["gymnasium==0.29.1"]'"""
)


@dataclass(frozen=True)
class _Options:
    """Which env is made, and where."""

    id: str | None = None
    requires: Sequence[str] | str | None = None
    python: str | os.PathLike[str] | None = None
    kwargs: OptionMap | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or (self.requires is None and self.python is None):
            raise envcore.OptionError(_USAGE)
        if not isinstance(self.requires, str | list | tuple | None):
            raise envcore.OptionError('requires must be a list, such as ["numpy<2"].')
        if not isinstance(self.python, str | os.PathLike | None):
            raise envcore.OptionError(
                f'python must be a path, or a version as text such as "3.10", not {self.python!r}.'
            )
        if not isinstance(self.kwargs, Mapping | None):
            raise envcore.OptionError('kwargs must be a dict, such as {"g": 9.81}.')


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List the one id."""
    text = "Any id, named by the option id, in another Python environment."
    info = envcore.EnvInfo(
        _ID, text, None, True, sets_own_limit=True, needs_options=True, runs_outside_env=True
    )
    return envcore.Catalog([info], pages=Path(__file__).with_name("pages.toml"))


@envcore.hookimpl
def make_env(num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make an env, or a batch of them."""
    from envcore.isolated.simulator import Simulator

    passed_on = WorkerOptions.names_for(num_envs)
    options = {"id" if name == "id_" else name: value for name, value in options.items()}
    own = parse_options(_Options, options, _ID, [*passed_on, "max_episode_steps"])
    requires = [own.requires] if isinstance(own.requires, str) else own.requires
    maker, python = Path(__file__).parent / "worker" / "any_id.py", own.python
    simulator = Simulator(
        str(own.id), maker, requires, None if python is None else os.fspath(python)
    )
    given = {name: options[name] for name in passed_on if name in options}
    kwargs, limit = own.kwargs or {}, options.get("max_episode_steps")
    draws = bool(options.get("render_mode") or kwargs.get("render_mode"))
    variables, no_opengl = _opengl_for(simulator.interpreter()) if draws else ({}, None)
    for_maker = {"id": own.id, "kwargs": kwargs, "time_limit": limit, "no_opengl": no_opengl}
    return simulator.make(num_envs, for_maker | given, lambda _: variables)


def _opengl_for(python: Path) -> tuple[dict[str, str], str | None]:
    """Choose the variables with which MuJoCo draws there, or say why it cannot.

    That is no error yet, since the env may draw in another way.
    """
    from envcore.toolkit.mujoco_drawing.gl import has_mujoco, variables_for_drawing

    try:
        return variables_for_drawing(python) if has_mujoco(python) else {}, None
    except envcore.SetupError as error:
        return {"MUJOCO_GL": "disable"}, str(error)


@envcore.hookimpl
def describe_options() -> OptionDict:
    """List the options, with their defaults."""
    return defaults_of(_Options, WorkerOptions)


@envcore.hookimpl
def describe_sources(options: OptionDict) -> OptionDict:
    """Name the files of the id's module, if they are the user's own, and so have no version."""
    package = str(options.get("id", options.get("id_"))).rpartition(":")[0].partition(".")[0]
    places = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)), str(Path.cwd())]
    found = package and importlib.machinery.PathFinder.find_spec(package, places)
    if not found:
        return {}
    folders = found.submodule_search_locations
    files = [file for one in folders for file in Path(one).rglob("*.py")] if folders else []
    return {"code": sorted(files) or found.origin}


@envcore.hookimpl
def plan_seed_trial() -> OptionDict:
    """Have a run try the id's seeds in one worker, where any state that its envs share shows."""
    return {"num_workers": 1}


@envcore.hookimpl
def kit_setup() -> envcore.KitSetup:
    """Let the kit try one of Gymnasium's own ids, with what draws it."""
    options = {"id": "Pendulum-v1", "requires": ["pygame-ce"]}
    return envcore.KitSetup(options, tolerance=0, seconds=KIT_SETUP.seconds)


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """List the environments that have been built, with their sizes."""
    from envcore.isolated.environments import built_environments

    if os.name != "posix":
        yield envcore.Finding("warning", "envs cannot run in another Python on Windows: use WSL")
    for folder, requested, size in built_environments():
        yield envcore.Finding("ok", f"{folder}: {size / 1e6:,.0f} MB, for {requested}")
