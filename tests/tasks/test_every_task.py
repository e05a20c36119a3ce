"""`make tasks`: every Playground task is stepped on the C engine, and drawn."""

import numpy as np
import pytest
from env_pages import require_true_indexes
from gymnasium.spaces import Dict

import envcore
from envcore.toolkit.trees import leaves
from envcore_playground.definitions import randomizer_of
from envcore_playground.physics.obeying import require_obeyed
from envcore_playground.tasks import TASKS


@pytest.mark.parametrize("name", TASKS)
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
        obs_type="pixels_state",
        obs_quality="traced",
        render_mode="rgb_array",
    )
    seen = {key: one for key, one in envs.single_observation_space.items() if key != "pixels"}
    usual = Dict(seen) if len(seen) > 1 else seen["state"]
    require_true_indexes(f"playground/{name}-v0", usual, envs.single_action_space)
    obs, _ = envs.reset(seed=[0, 1, 0])
    params = envs.unwrapped.batch.carry.params
    # Stand-ins have other places and sizes than the meshes that are drawn.
    assert not params.keys() & {"geom_pos", "geom_quat", "geom_size"}
    assert envs.render()[0].std() > 5 and obs["pixels"].std() > 5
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
        # The Robotiq task delays its observation by 6 steps or more, and shows zeros until then.
        moving = "pixels" if name == "PandaRobotiqPushCube" else "state"
        assert (obs[moving] != before[moving]).any()
        endings += terminated | truncated
    envs.close()
    assert endings.all() and not any(tmp_path.iterdir())
