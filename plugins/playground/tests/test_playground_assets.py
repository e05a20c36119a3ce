"""The task list, stand-in meshes, and fetching from a local repository."""

from pathlib import Path

import pytest
from processes import GIT, command, run, started, wait_until

import envcore
from envcore_playground import menagerie
from envcore_playground.cli import main
from envcore_playground.tasks import ROBOTS_WITHOUT_DOWNLOAD, TASKS

OFFLINE_ROBOT_TASKS = [
    name for name, task in TASKS.items() if task.robot in ROBOTS_WITHOUT_DOWNLOAD
]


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


def with_two_sizes_of_stand_ins(name):
    from envcore_playground.building import build
    from envcore_playground.definitions import define

    overrides = {} if name.startswith("Aero") else {"impl": "jax"}
    return [build(define(name).recipe, overrides, None, size).env.mj_model for size in (0.1, 0.3)]


@pytest.mark.slow
@pytest.mark.parametrize("name", OFFLINE_ROBOT_TASKS)
def test_physics_does_not_depend_on_the_stand_in_meshes(name):
    from envcore_playground.stand_ins import physics_that_differs

    small, large = with_two_sizes_of_stand_ins(name)
    assert (small.geom_size != large.geom_size).any()
    assert physics_that_differs(small, large) is None


@pytest.mark.slow
def test_a_robot_whose_masses_come_from_its_meshes_is_not_offered(monkeypatch):
    from envcore_playground.stand_ins import physics_that_differs

    with pytest.raises(envcore.SetupError, match="envcore-playground fetch-assets"):
        envcore.make("playground/PandaRobotiqPushCube-v0")
    robots = ("franka_emika_panda", "robotiq_2f85_v4", "robotiq_2f85")
    monkeypatch.setattr(menagerie, "ROBOTS_WITHOUT_DOWNLOAD", robots)
    small, large = with_two_sizes_of_stand_ins("PandaRobotiqPushCube")
    assert (small.body_mass != large.body_mass).any() and physics_that_differs(small, large)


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
