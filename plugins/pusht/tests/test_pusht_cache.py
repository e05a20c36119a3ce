"""Compiled kernels on disk, and `envcore-pusht warm-up`."""

import os
import shutil
from pathlib import Path

import pytest
from processes import python

import envcore_pusht

pytestmark = pytest.mark.slow

ONE_KERNEL = """
import numpy as np, resource
{}
from envcore_pusht.engines import scene
scenes = np.zeros(1, scene.SCENE)
scene.count_steps(scenes, np.arange(1))
assert scenes["steps"][0] == 1
"""
WARM_UP = "from envcore_pusht.cli import main; raise SystemExit(main(['warm-up']))"
EVERYTHING = """
import numpy as np, envcore, envcore_pusht
print(envcore_pusht.__file__)
for name in ("PushT", "PushTImage", "PushTKeypoints", "PushTGoal", "GymPushT"):
    for count in (0, 3, 500):
        env_id = f"pusht/{name}-v0"
        env = envcore.make_vec(env_id, count) if count else envcore.make(env_id)
        env.reset(seed=0), env.step(env.action_space.sample()), env.unwrapped.draw(count=1)
        env.unwrapped.rollout(np.zeros((2, count or 20, 2)))
        env.unwrapped.set_state(env.unwrapped.get_state())
options = {"max_episode_steps": 2, "vary": ["block_shape"]}
envcore.evaluate("pusht/PushT-v0", "envcore_pusht:planner", episodes=2, options=options)
"""


def compiles(env, first=""):
    return "Compiling" in python("-c", ONE_KERNEL.format(first), env=env).stderr


def copy_of_the_package(folder):
    source, ignore = Path(envcore_pusht.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, folder / "envcore_pusht", ignore=ignore)
    return {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": None, "ENVCORE_CACHE": folder / "user"}


def test_a_warmed_install_compiles_nothing_after_it_is_copied(tmp_path):
    built, copied = tmp_path / "built", tmp_path / "copied"
    env = copy_of_the_package(built)
    done = python("-c", WARM_UP, env=env)
    assert done.stderr.count("Compiling") == 1
    assert str(built) in done.stdout
    shutil.copytree(built, copied, copy_function=shutil.copyfile)  # with new times
    shutil.rmtree(built)
    done = python("-c", EVERYTHING, env=env | {"PYTHONPATH": copied})
    assert str(copied) in done.stdout
    assert "Compiling" not in done.stderr


def test_numba_cache_dir_is_the_only_cache_and_serves_any_copy(tmp_path):
    env, own = copy_of_the_package(tmp_path / "a"), {"NUMBA_CACHE_DIR": tmp_path / "own"}
    assert (compiles(env), compiles(env)) == (True, False)
    assert compiles(env | {"NUMBA_CACHE_DIR": os.devnull})
    assert compiles(env | own)
    assert not compiles(copy_of_the_package(tmp_path / "b") | own)


def test_a_change_to_what_kernels_read_is_compiled_anew(tmp_path):
    env = copy_of_the_package(tmp_path)
    compiles(env)
    with (tmp_path / "envcore_pusht/task/world.py").open("a") as file:
        file.write("SUBSTEPS = 11\n")
    assert compiles(env)


def test_an_install_that_cannot_be_written_uses_the_users_cache(tmp_path):
    env = copy_of_the_package(tmp_path)
    (tmp_path / "envcore_pusht/__pycache__").touch()
    assert (compiles(env), compiles(env)) == (True, False)
    assert list(tmp_path.glob("user/pusht/count_steps*"))


def test_warm_up_fails_where_nothing_can_be_saved():
    done = python("-c", WARM_UP, env={"NUMBA_CACHE_DIR": os.devnull}, exits=None)
    assert done.returncode != 0
    assert "Set NUMBA_CACHE_DIR to a folder that can be written" in done.stderr


def test_a_damaged_cache_is_mended_and_a_full_one_is_done_without(tmp_path):
    env = {"NUMBA_CACHE_DIR": tmp_path}
    assert compiles(env, "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))")
    assert compiles(env)
    for ending, kept in (("nbi", 0), ("nbc", 500)):
        (file,) = tmp_path.rglob(f"count_steps*.{ending}")
        file.write_bytes(file.read_bytes()[:kept])
        assert (compiles(env), compiles(env)) == (True, False)


def test_a_flipped_bit_or_a_zeroed_block_is_compiled_again(tmp_path):
    env = {"NUMBA_CACHE_DIR": tmp_path}
    assert compiles(env)
    (file,) = tmp_path.rglob("count_steps*.nbc")
    for length in (1, 512):
        stored = bytearray(file.read_bytes())
        place = stored.index(b"\x7fELF") + 80  # among the first instructions
        stored[place : place + length] = [stored[place] ^ 1] if length == 1 else bytes(length)
        file.write_bytes(stored)
        assert compiles(env)
    assert not compiles(env)


def test_numbas_public_compiler_and_cache_serve_where_private_names_are_missing(tmp_path):
    hide = """
import sys, numba
sys.modules["envcore_pusht.engines.linking"] = None
from envcore_pusht.engines import kernel_cache
kernel_cache._HAS_PRIVATE_NAMES = False
"""
    code = ONE_KERNEL.format(hide) + "print(len(scene.count_steps.stats.cache_hits))"
    hits = [python("-c", code, env={"NUMBA_CACHE_DIR": tmp_path}).stdout for _ in range(2)]
    assert hits == ["0\n", "1\n"]


def test_the_variable_that_turns_numba_off_is_named():
    only_pusht = {"ENVCORE_DISABLE_PLUGINS": "brax,playground,carla", "NUMBA_DISABLE_JIT": 1}
    for words in (["run", "pusht/PushT-v0"], ["doctor"]):
        done = python("-m", "envcore", *words, env=only_pusht, exits=1)
        assert "NUMBA_DISABLE_JIT" in done.stdout + done.stderr and "Traceback" not in done.stderr
