"""The task list, the robots' files and their stand-ins, and fetching from a repository."""

from pathlib import Path

import numpy as np
import pytest
from processes import GIT, command, run, started, wait_until

import envcore
from envcore_playground import menagerie
from envcore_playground.cli import main
from envcore_playground.tasks import ROBOTS_WITH_MESHES_ONLY_SEEN, TASKS

WITH_STAND_INS = [name for name in TASKS if TASKS[name].robot in ROBOTS_WITH_MESHES_ONLY_SEEN]
# What describes the shape of a mesh, or follows from it and serves only drawing and sleeping.
SHAPES = ("mesh_", "bvh_", "tex_", "dof_length", "geom_aabb", "geom_rbound", "paths", "_sizes")
PLACES = ("geom_pos", "geom_quat", "geom_size", "geom_sameframe")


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


def model_of(name, may_stand_in):
    from envcore_playground.building import build
    from envcore_playground.definitions import define

    overrides = {} if name.startswith("Aero") else {"impl": "jax"}
    return build(define(name).recipe, overrides, None, may_stand_in).env.mj_model


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_STAND_INS)
def test_the_stand_ins_have_the_physics_of_the_real_meshes(name):
    import mujoco

    light, real = model_of(name, True), model_of(name, False)
    assert 10 * light.nmeshface < real.nmeshface
    for field in dir(light):
        value = getattr(light, field)
        is_skipped = field.startswith((*SHAPES, *PLACES)) or field.endswith("pathadr")
        if isinstance(value, np.ndarray) and not is_skipped:
            np.testing.assert_array_equal(value, getattr(real, field), field)
    sensed = [
        ids[kinds == mujoco.mjtObj.mjOBJ_GEOM]
        for ids, kinds in (
            (real.sensor_objid, real.sensor_objtype),
            (real.sensor_refid, real.sensor_reftype),
        )
    ]
    colliding = np.flatnonzero(real.geom_contype | real.geom_conaffinity)
    used = np.concatenate([colliding, real.pair_geom1, real.pair_geom2, *sensed])
    for field in PLACES:
        np.testing.assert_array_equal(getattr(light, field)[used], getattr(real, field)[used])
    assert mujoco.mjtSensor.mjSENS_RANGEFINDER not in real.sensor_type


def test_every_robot_is_installed_with_its_licence():
    folders = [one for copy in menagerie.installed_copies() for one in copy.iterdir()]
    assert {task.robot for task in TASKS.values()} - {one.name for one in folders} == {None}
    assert all((one / "LICENSE").is_file() for one in folders)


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
    assert menagerie.copy_for("PandaPickCube") == menagerie.cached_copy()
    monkeypatch.setenv(menagerie.VARIABLE, url)
    assert menagerie.copy_for("PandaPickCube") == Path(url)
    with pytest.raises(envcore.SetupError, match="no folder unitree_g1"):
        menagerie.copy_for("G1JoystickFlatTerrain")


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
