"""`make compat` and `make clients`: the wheels in dist/, in empty environments of their own."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nox

nox.options.default_venv_backend = "uv"
nox.options.download_python = "never"
nox.options.error_on_missing_interpreters = True

HEAVY = ["jax", "torch"]
SIMULATORS = [*HEAVY, "mujoco", "brax", "numba", "pymunk", "pygame", "carla"]
OLDEST_GYMNASIUM = "gymnasium==1.1.0"
ABSENT = (
    "import importlib.util as u, sys; sys.exit([n for n in sys.argv[1:] if u.find_spec(n)] or 0)"
)


def interpreter(version: str) -> str:
    """pyenv's, if it has one, since its stub on PATH runs only the selected version."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    return str(found[-1]) if found else shutil.which(f"python{version}") or version


def install_and_test(
    session: nox.Session, extras: str, tests: str, absent: list[str], *pins: str
) -> None:
    (core,) = Path("dist").glob("envcore-*.whl")
    # Pinned like the development set, except for what this session is about.
    varied = tuple(pin.partition("=")[0].rstrip("<>") + "==" for pin in pins)
    constraints = Path(session.create_tmp(), "constraints.txt")
    lines = Path("constraints.txt").read_text().splitlines()
    constraints.write_text("\n".join(line for line in lines if not line.startswith(varied)))
    options = ["--find-links=dist", f"--constraint={constraints}", "--compile-bytecode", "--quiet"]
    session.install(*options, f"{core}[{extras}]", "pytest", "pytest-xdist", "hypothesis", *pins)
    session.run("python", "-P", "-c", ABSENT, *absent)
    session.run("envcore", "doctor")
    session.run("pytest", "--quiet", "--numprocesses=2", "--dist=loadfile", tests)


@nox.session
@nox.parametrize(
    "pins",
    [["pymunk==6.11.1"], ["pymunk>=7,<8", "opencv-python-headless>=5"]],
    ids=["pymunk6", "pymunk7-opencv5"],
)
def pusht(session: nox.Session, pins: list[str]) -> None:
    install_and_test(session, "pusht", "plugins/pusht", HEAVY, *pins)


@nox.session
@nox.parametrize(
    "name",
    ["baselines_norm", "carla", "brax", "playground"],
    ids=["baselines_norm", "carla", "brax", "playground"],
)
def plugin(session: nox.Session, name: str) -> None:
    absent = ["torch", "numba"] if name in ("brax", "playground") else SIMULATORS
    install_and_test(session, name.replace("_", "-"), f"plugins/{name}", absent)


@nox.session(python=interpreter("3.11"), name="core-oldest")
def core_oldest(session: nox.Session) -> None:
    install_and_test(session, "video", "tests/core", SIMULATORS, OLDEST_GYMNASIUM)


@nox.session(python=interpreter("3.13"), name="core-newest")
def core_newest(session: nox.Session) -> None:
    install_and_test(session, "video", "tests/core", SIMULATORS)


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
    install_beside_torch(session, "lerobot", "lerobot[pusht]==0.7.1", "zarr>=3")
    session.run("pytest", "tests/clients/test_lerobot.py")


@client_session("stable-worldmodel")
def stable_worldmodel(session: nox.Session) -> None:
    needs = ["pymunk>=7,<8", "pygame", "shapely", "opencv-python-headless", "imageio[ffmpeg]"]
    install_beside_torch(session, "pusht-slim", "stable-worldmodel==0.1.1", *needs)
    session.run("pytest", "tests/clients/test_stable_worldmodel.py")
    session.run("python", "benchmarks/worldmodel_speed.py")
