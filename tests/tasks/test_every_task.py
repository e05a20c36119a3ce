"""`make tasks`: every Playground task that needs no download is stepped, on the C engine."""

import numpy as np
import pytest

import envcore
from envcore.toolkit.trees import leaves
from envcore_playground.definitions import randomizer_of
from envcore_playground.physics.obeying import require_obeyed
from envcore_playground.tasks import ROBOTS_WITHOUT_DOWNLOAD, TASKS

NAMES = [name for name, task in TASKS.items() if task.robot in (None, *ROBOTS_WITHOUT_DOWNLOAD)]


def test_none_is_left_out():
    assert len(NAMES) == 48


@pytest.mark.parametrize("name", NAMES)
def test_steps_and_restarts(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    randomizes = randomizer_of(name) is not None
    envs = envcore.make_vec(
        f"playground/{name}-v0",
        3,
        impl="mujoco",
        use_domain_randomization=randomizes,
        max_episode_steps=8,
        autoreset_mode="SameStep",
    )
    obs, _ = envs.reset(seed=[0, 1, 0])
    params = envs.unwrapped.batch.carry.params
    require_obeyed(envs.unwrapped.task.source.model, "jax", params)
    assert any((values[0] != values[1]).any() for values in params.values()) == randomizes
    envs.action_space.seed(0)
    endings = 0
    for _ in range(12):
        before = obs
        obs, reward, terminated, truncated, info = envs.step(envs.action_space.sample()[[0, 1, 0]])
        assert obs in envs.observation_space and not info["diverged"].any()
        assert not info.get("final_info", info)["diverged"].any()
        assert all(np.array_equal(part[0], part[2]) for part in [*leaves(obs), reward])
        assert (leaves(obs)[0] != leaves(before)[0]).any()
        endings += terminated | truncated
    assert endings.all() and not any(tmp_path.iterdir())
