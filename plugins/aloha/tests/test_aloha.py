"""Our tasks against gym-aloha itself, and against its recorded episodes."""

import os
from pathlib import Path

import numpy as np
import processes
import pytest
from numpy.testing import assert_array_equal

import envcore
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing
from envcore.toolkit.spares import keeping_spares
from envcore_aloha.envs import SIMULATOR

pytestmark = [pytest.mark.posix, pytest.mark.slow]

CUBE, PEG = "aloha/TransferCube-v0", "aloha/Insertion-v0"
UPSTREAM = """
import os, sys, gymnasium, gym_aloha, numpy as np
env = gymnasium.make(sys.argv[1], obs_type="pixels_agent_pos")
first = env.reset(seed=3)[0]
seen = [first, env.step(first["agent_pos"] + 0.1)[0]]
np.savez(sys.argv[2], top=[s["pixels"]["top"] for s in seen], joints=[s["agent_pos"] for s in seen])
os._exit(0)"""


@pytest.mark.skipif("ENVCORE_REFERENCE" not in os.environ, reason="needs ENVCORE_REFERENCE")
def test_the_recorded_episodes_succeed_at_the_same_steps():
    stored = dict(np.load(Path(os.environ["ENVCORE_REFERENCE"], "aloha.npz")))
    envs = envcore.make_vec(CUBE, 10, obs_type="state", autoreset_mode="Disabled")
    envs.reset(seed=stored["seed"].tolist())
    _, rewards, ended, cut, _ = zip(*map(envs.step, stored["action"].swapaxes(0, 1)), strict=True)
    envs.close()
    steps = np.where(np.any(ended, axis=0), np.argmax(ended, axis=0) + 1, -1)
    assert_array_equal(steps, stored["success_step"])
    assert_array_equal(np.equal(rewards, 4), ended)
    assert cut[-1].all() and not cut[-2].any()


def test_observations_equal_upstreams_also_after_the_worker_has_drawn_another_task(tmp_path):
    python, file = SIMULATOR.interpreter(), tmp_path / "theirs.npz"
    with keeping_spares():
        for ours, theirs in ((CUBE, "AlohaTransferCube-v0"), (PEG, "AlohaInsertion-v0")):
            words = [python, "-I", "-c", UPSTREAM, f"gym_aloha/{theirs}", file]
            processes.run(*words, env=variables_for_drawing(python))
            with envcore.make(ours) as env:
                first = env.reset(seed=3)[0]
                seen = [first, env.step(first["agent_pos"] + 0.1)[0]]
                assert env.action_space.high[2] > first["agent_pos"][2] > 1
            assert_array_equal([obs["pixels"]["top"] for obs in seen], np.load(file)["top"])
            assert_array_equal([obs["agent_pos"] for obs in seen], np.load(file)["joints"])


def test_a_step_with_no_picture_shows_the_last_one_and_moves_alike():
    envs = envcore.make_vec(CUBE, 2, num_workers=1)
    first = envs.reset(seed=[0, 0])[0]
    obs = envs.step_drawing(first["agent_pos"] + 0.3, np.array([True, False]))[0]
    envs.close()
    assert_array_equal(*obs["agent_pos"])
    assert [np.array_equal(one, first["pixels"]["top"][0]) for one in obs["pixels"]["top"]] == [
        0,
        1,
    ]


def test_diverging_ends_an_episode_at_its_last_state_and_spoils_no_later_one():
    with envcore.make(CUBE, obs_type="state") as env:
        first = env.reset(seed=0)[0]
        obs = calm = env.step(first[:14])[0]
        env.action_space.seed(0)
        cut = False
        while not cut:
            last, (obs, reward, _, cut, info) = obs, env.step(env.action_space.sample())
        assert (reward, info) == (0, {"is_success": False, "diverged": True})
        assert_array_equal(obs, last)
        env.reset(seed=0)
        assert_array_equal(env.step(first[:14])[0], calm)
