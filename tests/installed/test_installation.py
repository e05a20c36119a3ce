"""Really installed, outside the checkout. `make compat` builds dist/ and runs these."""

import json
import shutil
from pathlib import Path

import pytest
from processes import GIT, python, run

ROOT = Path(__file__).parents[2]
WHEELS = f"--find-links={ROOT / 'dist'}"
STORE = ROOT / "plugins/pusht/tests/data/store_v1.zip"
FULL = ["pygame", "pymunk", "cv2", "shapely", "zarr"]
STEPS = """
import gymnasium
envs = gymnasium.make_vec("envcore:pusht/PushTImage-v0", 2, render_mode="rgb_array")
envs.reset(seed=0)
print(envs.step([[99, 99]] * 2)[0]["pixels"].sum(), envs.render()[1].sum())
"""


@pytest.fixture
def clone(tmp_path):
    """The working tree as a repository of its own."""
    folder = tmp_path / "clone"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "out"))
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*GIT, *words, cwd=folder)
    return folder


def install(tmp_path, *requirements, cwd=None, tool="uv", pinned=True):
    """Into an environment that is empty at first. Returns its folder of commands."""
    python("-m", "venv", "--without-pip", tmp_path / "empty")
    target = tmp_path / "empty/bin/python"
    words = (
        ["pip", "--python", target, "install", "--no-compile"]
        if tool == "pip"
        else ["uv", "pip", "install", "--python", target]
    )
    pins = [f"--constraint={ROOT / 'constraints.txt'}"] * pinned
    python("-m", *words, *pins, *requirements, cwd=cwd or tmp_path)
    return target.parent


def present(commands, *modules):
    return [name for name in modules if list(commands.parent.glob(f"lib/*/site-packages/{name}"))]


@pytest.mark.parametrize("source", ["folder", "git", "wheels"])
def test_the_full_install(clone, tmp_path, source):
    if source == "folder":
        commands = install(tmp_path, ".[pusht]", cwd=clone, tool="pip")
    elif source == "git":
        commands = install(tmp_path, f"envcore[pusht] @ git+file://localhost{clone}", tool="pip")
    else:
        shutil.copytree(ROOT / "dist", tmp_path / "copied")
        commands = install(tmp_path, "--find-links=copied", "envcore[pusht]>=1")
    shutil.rmtree(clone)
    assert "episodes: 2" in run(commands / "envcore-pusht", "inspect", STORE).stdout
    assert "pusht/PushT-v0" in run(commands / "envcore", "list").stdout
    assert present(commands, *FULL, "jax", "torch") == FULL
    for out, policy in (("a", "envcore_pusht:planner"), ("b", "random")):
        words = ["run", "pusht/PushT-v0", f"--policy={policy}", "--episodes=2", "--max-steps=5"]
        run(commands / "envcore", *words, f"--out={out}", cwd=tmp_path)
    run(commands / "envcore", "compare", "a", "b", cwd=tmp_path)
    if source == "wheels":
        install(tmp_path, "jax")
        run(commands / "python", "-c", "import envcore; envcore.make_jax('pusht/PushT-v0')")
        libraries = ["envcore-evaluation", "envcore-jax"]
        python("-m", "uv", "pip", "uninstall", "--python", commands / "python", *libraries)
        assert run(commands / "python", "-c", STEPS).stdout == python("-c", STEPS).stdout
        assert "[evaluation]" in run(commands / "envcore", "compare", "a", "b", exits=1).stderr


def test_the_slim_install_alone_and_beside_what_the_full_one_excludes(tmp_path):
    commands = install(tmp_path, WHEELS, "envcore[pusht-slim]>=1")
    assert present(commands, *FULL) == []
    assert run(commands / "python", "-c", STEPS).stdout == python("-c", STEPS).stdout
    doctor = run(commands / "envcore", "doctor").stdout
    assert doctor.count("is not installed") == 5 and "opencv-python-headless is not" in doctor
    for words in (
        ["envcore", "run", "pusht/PushT-v0", "--option=engine=pymunk"],
        ["envcore", "run", "pusht/PushT-v0", "--option=render_mode=human"],
        ["envcore-pusht", "replay", STORE],
        ["envcore-pusht", "record", "new.zarr"],
        ["envcore-pusht", "generate", "new.zarr", "--episodes=1"],
    ):
        refusal = run(commands / words[0], *words[1:], exits=1, cwd=tmp_path).stderr
        assert 'pip install ".[pusht]"' in refusal and "Traceback" not in refusal
    assert [path.name for path in tmp_path.iterdir()] == ["empty"]
    run(commands / "envcore", "check", "pusht/PushT-v0", "--strict")

    install(tmp_path, "pygame-ce", "zarr<3", pinned=False)
    window = ["run", "pusht/PushT-v0", "--option=render_mode=human", "--option=max_episode_steps=2"]
    run(commands / "envcore", *window, env={"SDL_VIDEODRIVER": "dummy"})
    generate = [commands / "envcore-pusht", "generate", "new.zarr", "--episodes=1"]
    assert "needs zarr 3" in run(*generate, exits=1, cwd=tmp_path).stderr
    assert "together" not in run(commands / "envcore", "doctor").stdout
    install(tmp_path, "pygame", "opencv-python", "opencv-python-headless", pinned=False)
    doctor = run(commands / "envcore", "doctor", exits=None).stdout
    assert "pygame and pygame-ce are installed together" in doctor
    assert "opencv-python-headless and opencv-python are installed together" in doctor


@pytest.mark.parametrize("source", ["folder", "git", "wheels"])
def test_the_bare_core_serves_an_outsiders_plugin_and_names_what_it_lacks(clone, tmp_path, source):
    named = {
        "folder": [clone],
        "git": [f"envcore @ git+file://localhost{clone}"],
        "wheels": [WHEELS, "envcore>=1"],
    }
    commands = install(tmp_path, *named[source], "pytest")
    assert present(commands, "scipy", "envcore/evaluation", "envcore/jax_batch") == []
    run(commands / "envcore", "new-plugin", "maze", cwd=tmp_path)
    with (tmp_path / "envcore-maze/src/envcore_maze/plugin.py").open("a") as file:
        file.write("\n@envcore.hookimpl\ndef load_policy(source):\n    return None\n")
    install(tmp_path, "./envcore-maze")
    code = "import gymnasium; print(gymnasium.make('envcore:maze/Maze-v0').reset(seed=0)[0].shape)"
    assert run(commands / "python", "-c", code).stdout.strip() == "(2,)"
    assert "maze/Maze-v0" in run(commands / "envcore", "list").stdout
    for words in (
        ["envcore", "run", "maze/Maze-v0"],
        ["python", "-c", "from envcore import evaluate"],
    ):
        assert 'pip install ".[evaluation]"' in run(commands / words[0], *words[1:], exits=1).stderr
    run(commands / "python", "-c", "from envcore import *; import envcore; help(envcore)")
    if source == "wheels":
        run(commands / "pytest", cwd=tmp_path / "envcore-maze")


def test_meta_world_brings_no_jax_library_and_scores_its_expert(tmp_path):
    commands = install(tmp_path, WHEELS, "envcore[metaworld]>=1")
    assert present(commands, "envcore/jax_batch", "jax", "mujoco", "av") == ["av"]
    words = ["run", "metaworld/Reach-v3", "--policy=envcore_metaworld:expert", "--episodes=1"]
    assert json.loads(run(commands / "envcore", *words, "--json").stdout)["episodes"] == 1


def test_the_isolated_library_alone_brings_no_scipy_and_steps_an_env(tmp_path):
    commands = install(tmp_path, WHEELS, "envcore-isolated")
    assert present(commands, "scipy", "matplotlib", "envcore/evaluation") == []
    code = """import envcore
env = envcore.make("isolated/Env-v0", id="CartPole-v1", requires=["gymnasium==0.29.1", "numpy<2"])
env.reset(seed=0)
print(env.step(0)[1], env.unwrapped.worker_versions["gymnasium"])"""
    assert run(commands / "python", "-c", code).stdout == "1.0 0.29.1\n"
