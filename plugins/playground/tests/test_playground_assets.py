"""The task list, stand-in meshes, and fetching from a local repository."""

from pathlib import Path

import numpy as np
import pytest
from processes import GIT, command, run, started, wait_until

import envcore
from envcore_playground import menagerie
from envcore_playground.cli import main
from envcore_playground.tasks import ROBOTS_WITHOUT_DOWNLOAD, TASKS

OFFLINE_ROBOT_TASKS = [
    name for name, task in TASKS.items() if task.robot in ROBOTS_WITHOUT_DOWNLOAD
]
# What describes the shape of a mesh, or follows from it and serves only drawing and sleeping.
MESH_FIELDS = (
    "mesh_",
    "bvh_",
    "dof_length",
    "geom_aabb",
    "geom_pos",
    "geom_quat",
    "geom_rbound",
    "geom_size",
)


@pytest.fixture(autouse=True)
def no_meshes(tmp_path, monkeypatch):
    monkeypatch.delenv(menagerie.VARIABLE, raising=False)
    monkeypatch.setattr(menagerie, "cache_folder", lambda: tmp_path / "envcore")


@pytest.mark.slow
def test_the_list_equals_upstreams():
    from mujoco_playground import registry
    from mujoco_playground._src import mjx_env

    configs = {name: registry.get_default_config(name) for name in registry.ALL_ENVS}
    assert {name: task.steps for name, task in TASKS.items()} == {
        name: c.episode_length / c.action_repeat for name, c in configs.items()
    }
    assert len(TASKS) == 54 and menagerie.COMMIT == mjx_env.MENAGERIE_COMMIT_SHA


def differences(name):
    from envcore_playground.upstream import load_upstream

    overrides = {} if name.startswith("Aero") else {"impl": "jax"}
    small, large = (load_upstream(name, overrides, None, size).mj_model for size in (0.1, 0.3))
    arrays = [key for key in dir(small) if isinstance(getattr(small, key), np.ndarray)]
    return (
        small,
        large,
        [key for key in arrays if not np.array_equal(getattr(small, key), getattr(large, key))],
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", OFFLINE_ROBOT_TASKS)
def test_physics_does_not_depend_on_the_stand_in_meshes(name):
    small, large, differing = differences(name)
    assert [key for key in differing if not key.startswith(MESH_FIELDS)] == []
    changed = np.flatnonzero((small.geom_size != large.geom_size).any(axis=1))
    assert len(changed) and not (
        small.geom_contype[changed].any() or small.geom_conaffinity[changed].any()
    )
    assert not {*small.pair_geom1, *small.pair_geom2} & set(changed)


@pytest.mark.slow
def test_a_robot_whose_masses_come_from_its_meshes_is_not_offered():
    assert "body_mass" in differences("PandaRobotiqPushCube")[2]
    with pytest.raises(envcore.SetupError, match="envcore-playground fetch-assets"):
        envcore.make("playground/PandaRobotiqPushCube-v0")


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "source"
    (folder / "franka_emika_panda").mkdir(parents=True)

    def commit(text):
        (folder / "franka_emika_panda/arm.xml").write_text(text)
        for words in (["init"], ["add", "."], ["commit", "-m", text], ["rev-parse", "HEAD"]):
            done = run(*GIT, *words, cwd=folder)
        return done.stdout.strip()

    pinned = commit("pinned")
    commit("later")
    return str(folder), pinned


def test_fetch_takes_the_pinned_commit_and_tasks_find_it(repository, monkeypatch, tmp_path):
    url, commit = repository
    assert main(["fetch-assets", "--url", url, "--commit", "0" * 40]) == 1
    assert main(["fetch-assets", "--url", url, "--commit", commit]) == 0
    copy = menagerie.cached_copy(commit)
    assert (copy / "franka_emika_panda/arm.xml").read_text() == "pinned"
    copy.rename(menagerie.cached_copy())
    assert menagerie.assets_for("PandaPickCube") == menagerie.cached_copy()
    monkeypatch.setenv(menagerie.VARIABLE, url)
    assert menagerie.assets_for("PandaPickCube") == Path(url)
    with pytest.raises(envcore.SetupError, match="no folder unitree_g1"):
        menagerie.assets_for("G1JoystickFlatTerrain")


def test_an_interrupted_fetch_leaves_no_copy(repository, tmp_path):
    url, commit = repository
    # A hook holds git up after the files are written, before the fetch can call them whole.
    hook = tmp_path / "template/hooks/post-checkout"
    hook.parent.mkdir(parents=True)
    hook.write_text(f"#!/bin/sh\ntouch '{tmp_path}/reached'\nsleep 3\n")
    hook.chmod(0o755)
    variables = {
        "GIT_TEMPLATE_DIR": str(hook.parent.parent),
        "ENVCORE_CACHE": str(tmp_path / "envcore"),
    }
    fetch = [command("envcore-playground"), "fetch-assets", "--url", url, "--commit", commit]
    assert "ran out of time" in run(*fetch, "--timeout=1", exits=1, env=variables).stderr
    (tmp_path / "reached").unlink(missing_ok=True)
    with started(*fetch, env=variables):
        wait_until((tmp_path / "reached").exists)
    assert (
        list(tmp_path.glob("envcore/.*.part/*/arm.xml"))
        and not menagerie.cached_copy(commit).exists()
    )
    assert menagerie.fetch(url, commit).is_dir() and not list(tmp_path.glob("envcore/.*.part"))
