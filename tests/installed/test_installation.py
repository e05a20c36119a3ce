"""Really installed, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def run(*words, cwd, **variables):
    done = subprocess.run(
        words,
        cwd=cwd,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """The working tree as a repository of its own."""
    folder = tmp_path / "clone"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "out"))
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            *words,
            cwd=folder,
        )
    return folder


def install(tmp_path, *requirement, cwd, tool="pip"):
    """Into an empty environment. Returns its folder of commands."""
    run(sys.executable, "-m", "venv", "--without-pip", "empty", cwd=tmp_path)
    python, pins = tmp_path / "empty/bin/python", f"--constraint={ROOT / 'constraints.txt'}"
    words = (
        ["pip", "--python", python, "install", "--no-compile"]
        if tool == "pip"
        else ["uv", "pip", "install", "--python", python]
    )
    run(sys.executable, "-m", *words, pins, *requirement, cwd=cwd)
    return python.parent


def build_wheels(clone, *projects):
    for project in projects:
        run(
            sys.executable,
            "-m",
            "build",
            "--no-isolation",
            "--outdir=../wheels",
            project,
            cwd=clone,
            ENVCORE_PIN_EXTRAS="1",
        )


@pytest.mark.parametrize("source", ["folder", "git", "wheels"])
def test_install_then_replay(clone, tmp_path, source):
    if source == "folder":
        commands = install(tmp_path, ".[pusht]", cwd=clone)
    elif source == "git":
        commands = install(tmp_path, f"envcore[pusht] @ git+file://localhost{clone}", cwd=tmp_path)
    else:
        build_wheels(clone, ".", "plugins/pusht")
        clone = clone.rename(tmp_path / "moved")
        commands = install(
            tmp_path, "--find-links=wheels", "envcore[pusht]>=1", cwd=tmp_path, tool="uv"
        )
    shutil.rmtree(clone)
    store = ROOT / "plugins/pusht/tests/data/store_v1.zip"
    assert "2 of 2 episodes" in run(commands / "envcore-pusht", "replay", store, cwd=tmp_path)
    assert not [
        name
        for name in ("jax", "torch")
        if list(commands.parent.glob(f"lib/*/site-packages/{name}"))
    ]


def test_a_generated_plugin_installs_and_passes_its_kit(clone, tmp_path):
    build_wheels(clone, ".")
    commands = install(tmp_path, *tmp_path.glob("wheels/*.whl"), "pytest", cwd=tmp_path, tool="uv")
    run(commands / "envcore", "new-plugin", "maze", cwd=tmp_path)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        commands / "python",
        "install",
        "./envcore-maze",
        cwd=tmp_path,
    )
    code = "import gymnasium; print(gymnasium.make('envcore:maze/Maze-v0').reset(seed=0)[0].shape)"
    assert run(commands / "python", "-c", code, cwd=tmp_path).strip() == "(2,)"
    assert "18 passed" in run(commands / "pytest", cwd=tmp_path / "envcore-maze")
