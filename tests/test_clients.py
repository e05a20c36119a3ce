"""Outside libraries, the examples, and the command on each simulator."""

import json
import os
import re
from pathlib import Path

import av
import gymnasium
import numpy as np
import processes
import pytest
from numpy.testing import assert_allclose

import envcore

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def python(tmp_path):
    return lambda *words: processes.python(*words, cwd=tmp_path, env=processes.NO_DISPLAY).stdout


def test_the_normaliser_agrees_with_stable_baselines3():
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    theirs = VecNormalize(
        DummyVecEnv([lambda: gymnasium.make("Pendulum-v1", max_episode_steps=30)] * 4)
    )
    ours = envcore.make_vec(
        "Pendulum-v1",
        4,
        max_episode_steps=30,
        autoreset_mode="SameStep",
        wrappers=["baselines_norm/normalize"],
    )
    theirs.seed(0)
    close = {"atol": 1e-4, "rtol": 1e-4}  # theirs sums in float32
    assert_allclose(ours.reset(seed=0)[0], theirs.reset(), **close)
    for actions in np.random.default_rng(0).uniform(-2, 2, (120, 4, 1)).astype(np.float32):
        (obs, reward, _, _, info), (their_obs, their_reward, _, infos) = (
            ours.step(actions),
            theirs.step(actions),
        )
        assert_allclose(
            np.column_stack([obs, reward]), np.column_stack([their_obs, their_reward]), **close
        )
    assert_allclose(info["final_obs"][2], infos[2]["terminal_observation"], **close)
    assert_allclose(ours.return_stats.var, theirs.ret_rms.var, rtol=1e-6)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("pusht/PushT-v0", []),
        ("brax/Reacher-v0", ["--option=backend=spring"]),
        pytest.param("brax/Ant-v0", ["--option=backend=spring"], marks=pytest.mark.long),
        ("playground/CartpoleBalance-v0", ["--option=impl=mujoco"]),
        pytest.param("playground/CartpoleBalance-v0", [], marks=pytest.mark.long),
        ("carla/StandIn-v0", []),
        ("CartPole-v1", []),
    ],
)
def test_run_films_each_simulator(python, tmp_path, env_id, options):
    flags = ["--episodes=1", "--option=max_episode_steps=8", "--video=a.mp4", "--json", *options]
    assert (
        json.loads(python("-m", "envcore", "run", env_id, *flags))["metrics"]["length"]["mean"] == 8
    )
    with av.open(str(tmp_path / "a.mp4")) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert len(frames) == 9 and frames[0].std() > 10 and (frames[0] != frames[-1]).any()
    assert not env_id.startswith("pusht/") or frames[0].shape == (512, 512, 3)


@pytest.mark.long
def test_ppo_example(python):
    printed = python(EXAMPLES / "sb3_ppo.py", "--steps=200000", "--episodes=50")
    random, trained = map(float, re.findall(r"mean return (\S+)", printed))
    assert random < 3 and trained > 8, printed


@pytest.mark.long
def test_sac_example_gives_a_checkpoint_that_scores_on_mt10(python):
    python(EXAMPLES / "metaworld_sac.py", "--steps=2000")
    flags = ["--option=goals=MT10", "--option=one_hot=true", "--episodes=2", "--json"]
    flags += [
        "--policy=sac.zip",
        "--policy-option=trust=true",
        "--policy-option=vecnormalize=false",
    ]
    table = json.loads(python("-m", "envcore", "run", "metaworld/@MT10", *flags))
    assert table["metric"] == "success" and len(table["tasks"]) == 10


@pytest.mark.long
def test_cloning_example_on_the_public_demonstrations(python):
    if not (demos := os.environ.get("ENVCORE_PUSHT_DEMOS")):
        pytest.skip("ENVCORE_PUSHT_DEMOS does not name the public demonstrations")
    script = EXAMPLES / "behavior_cloning.py"
    assert float(re.findall(r"off by (\S+)", python(script, demos, "--updates=2000"))[-1]) < 14
    flags = [
        f"--policy={script}:policy",
        "--obs-steps=2",
        "--action-steps=4",
        "--episodes=50",
        "--option=legacy=true",
        "--json",
    ]
    summary = json.loads(python("-m", "envcore", "run", "pusht/PushTKeypoints-v0", *flags))
    assert summary["metrics"]["max_reward"]["mean"] > 0.5  # a random policy gets 0.09


@pytest.mark.long
def test_evolution_example(python, tmp_path):
    assert "new start: 60;" in python(EXAMPLES / "evolve_pendulum.py", "--steps=60")
    assert (tmp_path / "pendulum.gif").stat().st_size > 1000


@pytest.mark.long
def test_td3_example(python):
    # An untrained policy gets about 350.
    assert float(python(EXAMPLES / "td3_cartpole.py").split()[-1]) > 900
