"""`make compat` and `make clients`: the wheels in dist/, in empty environments of their own."""

import os
import shutil
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nox

nox.options.default_venv_backend = "uv"
nox.options.download_python = "never"
nox.options.error_on_missing_interpreters = True

HEAVY = ["jax", "torch"]
SIMULATORS = [*HEAVY, "mujoco", "brax", "numba", "pymunk", "pygame", "carla"]
ABSENT = (
    "import importlib.util as u, sys; sys.exit([n for n in sys.argv[1:] if u.find_spec(n)] or 0)"
)
PUSHT_TESTS = "plugins/pusht/tests/test_pusht_{}.py"


def interpreter(version: str) -> str:
    """Find a Python. pyenv's comes first, since its stub on PATH runs only the selected one."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    return str(found[-1]) if found else shutil.which(f"python{version}") or version


def isolated(name: str, python: str) -> Callable[..., Any]:
    return nox.session(name=name, python=interpreter(python), allow_parallel=True)


def from_dist() -> list[str]:
    """Give uv's options for our wheels. Else it takes an earlier build from its cache."""
    names = [wheel.name.partition("-")[0] for wheel in Path("dist").glob("*.whl")]
    return ["--find-links=dist", "--quiet", *(f"--refresh-package={name}" for name in names)]


def install(session: nox.Session, extras: str, absent: list[str], *more: str) -> None:
    """Install some extras, by default at the newest versions, and check what they leave out."""
    (core,) = Path("dist").glob("envcore-*.whl")
    options = [*from_dist(), "--compile-bytecode"]
    session.install(*options, f"{core}[{extras}]", "pytest", "hypothesis", *more)
    session.run("python", "-P", "-c", ABSENT, *absent)
    session.run("envcore", "doctor")


def test(session: nox.Session, *tests: str) -> None:
    """Run these tests, or those that follow `--` on nox's command line."""
    session.run("pytest", "--quiet", "-p", "no:cacheprovider", *(session.posargs or tests))


def requirements_of(*plugins: str) -> list[str]:
    """List what the core and these plugins require of other projects."""
    core = tomllib.loads(Path("pyproject.toml").read_text())
    extras = core["tool"]["hatch"]["metadata"]["hooks"]["custom"]["extras"]
    needs = [*core["project"]["dependencies"], *extras["video"]]
    for folder in ["libraries/evaluation", *(f"plugins/{plugin}" for plugin in plugins)]:
        project = tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]
        needs += project["dependencies"] + project.get("optional-dependencies", {}).get("full", [])
    return [need for need in needs if not need.startswith("envcore")]


@isolated("lowest", "3.11")
def lowest(session: nox.Session) -> None:
    """The lowest versions that we declare. Those of the JAX plugins are the development set's."""
    named = [
        *requirements_of("pusht", "baselines_norm", "carla", "policies"),
        "pytest>=9",
        "hypothesis>=6.150",
    ]
    install(
        session, "pusht,baselines-norm,carla,policies", HEAVY, "--resolution=lowest-direct", *named
    )
    test(
        session,
        *(f"tests/core/test_{name}.py" for name in ("host", "arguments", "files")),
        "libraries/evaluation/tests/test_comparison.py",
        "plugins/baselines_norm",
        "plugins/carla/tests/test_carla_wire.py",
        *(f"plugins/policies/tests/test_policies_{name}.py" for name in ("onnx", "client")),
        PUSHT_TESTS.format("recordings"),
    )


@isolated("pusht", "3.13")
def pusht(session: nox.Session) -> None:
    """Push-T alone. The development set has pymunk 6 and OpenCV 4."""
    install(session, "pusht", HEAVY, "pymunk>=7", "opencv-python-headless>=5")
    session.run("envcore", "check", "pusht/PushTImage-v0", "--strict", "--timeout=600")
    test(session, PUSHT_TESTS.format("fidelity"), PUSHT_TESTS.format("recordings"))


@isolated("brax", "3.13")
def brax(session: nox.Session) -> None:
    install(session, "brax", ["torch", "numba"])
    test(session, "plugins/brax/tests/test_brax_kit.py")


@isolated("playground", "3.13")
def playground(session: nox.Session) -> None:
    install(session, "playground", ["torch", "numba"])
    test(
        session,
        "plugins/playground/tests/test_playground_kit.py::test_kit_on_the_c_engine",
        "plugins/playground/tests/test_playground_brax_trainers.py",
    )


@isolated("baselines_norm", "3.12")
def baselines_norm(session: nox.Session) -> None:
    install(session, "baselines-norm", SIMULATORS)
    test(session, "plugins/baselines_norm/tests/test_baselines_norm_kit.py")


@isolated("carla", "3.12")
def carla(session: nox.Session) -> None:
    install(session, "carla", SIMULATORS)
    test(session, "plugins/carla/tests/test_carla_kit.py::test_kit")


@isolated("policies", "3.13")
def policies(session: nox.Session) -> None:
    install(session, "policies", SIMULATORS)
    test(
        session,
        *(f"plugins/policies/tests/test_policies_{name}.py" for name in ("onnx", "client", "kit")),
    )


@isolated("manipulation", "3.13")
def manipulation(session: nox.Session) -> None:
    """The plugins whose simulators are in environments of their own."""
    install(session, "metaworld,aloha,libero", SIMULATORS)
    session.run(
        "envcore", "run", "metaworld/Reach-v3", "--policy=envcore_metaworld:expert", "--episodes=2"
    )
    session.run("envcore", "run", "aloha/Insertion-v0", "--episodes=1", "--action-steps=400")


@isolated("core", "3.13")
def core(session: nox.Session) -> None:
    install(session, "video", SIMULATORS)
    test(session, "tests/core/test_host.py")


@isolated("evaluation", "3.13")
def evaluation(session: nox.Session) -> None:
    """With the two packages that write its films."""
    install(session, "video", SIMULATORS)
    names = ("comparison", "policy_hook", "sweeps", "tables")
    test(session, *(f"libraries/evaluation/tests/test_{name}.py" for name in names))


@isolated("jax", "3.13")
def jax(session: nox.Session) -> None:
    """The extra would bring evaluation, so this installs the library by its own name."""
    session.install(*from_dist(), "envcore-jax", "jax", "pytest", "hypothesis")
    session.run("python", "-P", "-c", ABSENT, "envcore.evaluation", "mujoco", "torch")
    test(session, "libraries/jax/tests", "-k", "not cache and not private")


def client_session(name: str) -> Callable[..., Any]:
    return nox.session(
        name=name, python="3.12", venv_backend="micromamba", default=False, tags=["clients"]
    )


def install_beside_torch(session: nox.Session, extra: str, *others: str) -> None:
    """conda-forge has CPU builds of torch and torchvision; the index's take several GB."""
    session.conda_install("pytorch=*=cpu*", "torchvision=*=cpu*", "ffmpeg", channel="conda-forge")
    (core,) = Path("dist").glob("envcore-*.whl")
    options = ["--find-links=dist", "--quiet"]
    session.install(*options, f"{core}[{extra}]", "pytest", "hypothesis", *others)


@client_session("lerobot")
def lerobot(session: nox.Session) -> None:
    # gym-pusht is there to compare with, and zarr to export a store.
    needs = ["lerobot[pusht,peft,pi]==0.7.1", "zarr>=3"]
    install_beside_torch(session, "lerobot,policies,metaworld,aloha,libero", *needs)
    session.run("pytest", *map(str, sorted(Path("tests/clients").glob("test_lerobot*.py"))))


@client_session("stable-worldmodel")
def stable_worldmodel(session: nox.Session) -> None:
    needs = ["pymunk>=7,<8", "pygame", "shapely", "opencv-python-headless", "imageio[ffmpeg]"]
    install_beside_torch(session, "pusht-slim", "stable-worldmodel==0.1.1", *needs)
    session.run("pytest", "tests/clients/test_stable_worldmodel.py")
    session.run("python", "benchmarks/worldmodel_speed.py")
