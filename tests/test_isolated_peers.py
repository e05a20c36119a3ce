"""Other packages' envs are the same in a worker as in this process."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import processes
import pytest
from gymnasium.spaces import Box
from PIL import Image

import envcore
from envcore.isolated import Simulator
from envcore.toolkit.mujoco_drawing import gl

pytestmark = [pytest.mark.posix, pytest.mark.slow]

ID = "isolated/Env-v0"
FETCH = {  # which fails on later versions of MuJoCo
    "id": "gymnasium_robotics:FetchReach-v4",
    "requires": ["gymnasium-robotics==1.4.2", "mujoco==3.3.0"],
}
OWN_WRAPPERS = [f"wrapped_envs:{name}-v0" for name in ("Timed", "Counted", "Skipping")]
IDS = [
    *("CartPole-v1", "MountainCarContinuous-v0", "Blackjack-v1", "Taxi", "Reacher-v5"),
    *(
        "gymnasium_robotics:AdroitHandPen-v1",
        "gymnasium_robotics:PointMaze_UMaze-v3",
        "gym_pusht:gym_pusht/PushT-v0",
    ),
    *OWN_WRAPPERS,
]


@pytest.fixture(autouse=True)
def support_on_the_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "support"))


def spelt(value):
    """Every digit and type, but not the seconds that an episode took."""
    if isinstance(value, dict):
        return {key: spelt(one) for key, one in value.items() if key != "t"}
    if isinstance(value, tuple):
        return [spelt(one) for one in value]
    return type(value), getattr(value, "dtype", None), np.ma.asarray(value).tolist()


def episodes(env):
    env.action_space.seed(0)
    space = env.observation_space
    for seed in (3, None):
        obs, info = env.reset(seed=seed)
        ended = [False]
        while True:
            yield spelt((obs.astype(space.dtype) if isinstance(space, Box) else obs, info))
            if any(ended):
                break
            obs, reward, *ended, info = env.step(env.action_space.sample())
            yield float(reward), *map(bool, ended)


@pytest.mark.parametrize(
    ("env_id", "limit"),
    [*((one, None) for one in IDS), (OWN_WRAPPERS[1], 7), (OWN_WRAPPERS[0], 33)],
)
def test_whole_episodes_are_equal(env_id, limit):
    theirs = gymnasium.make(env_id, max_episode_steps=limit)
    with envcore.make(ID, id=env_id, python=sys.executable, max_episode_steps=limit) as ours:
        assert ours.observation_space == theirs.observation_space
        assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps
        assert list(episodes(ours)) == list(episodes(theirs))


@pytest.mark.parametrize("limit", [None, 7])
@pytest.mark.parametrize("env_id", OWN_WRAPPERS)
def test_a_batch_equals_gymnasiums_also_under_a_limit_that_is_assigned(env_id, limit):
    ours = envcore.make_vec(ID, 2, id=env_id, python=sys.executable, max_episode_steps=limit)
    theirs = envcore.make_vec(env_id, 2, max_episode_steps=limit)
    assert spelt(ours.reset(seed=0)) == spelt(theirs.reset(seed=0))
    for step in range(90):
        if step == 45:
            ours.set_attr("_max_episode_steps", 30), theirs.set_attr("_max_episode_steps", 30)
        found = ours.step(np.ones((2, 1), "f"))
        assert spelt(found) == spelt(theirs.step(np.ones((2, 1), "f")))
    ours.close()
    assert "seen" not in found[-1] or found[-1]["seen"].mask.any()


def test_a_limit_can_be_lifted_and_a_run_warns_where_there_is_none():
    with envcore.make(ID, id="Pendulum-v1", python=sys.executable, max_episode_steps=-1) as env:
        env.reset(seed=0)
        assert not any(env.step([0.0])[3] for _ in range(201))
    for unseeded in (False, True):
        options = {"id": "Blackjack-v1", "python": sys.executable}
        with pytest.warns(UserWarning, match="no time limit"):
            envcore.evaluate(ID, options=options, episodes=1, unseeded=unseeded)


PASSES_BY = """
import numpy as np
class Policy:
    "Reaches the goal, and leaves goals on the left again at the end."
    def __init__(self, envs):
        self.steps = np.zeros(envs.num_envs)
    def reset(self, started, seeds):
        self.steps[started] = 0
    def __call__(self, obs):
        self.steps += 1
        gap = obs["desired_goal"] - obs["achieved_goal"]
        gap[(self.steps > 40) & (obs["desired_goal"][:, 1] > 0.75)] = 1
        return np.pad(10 * gap, ((0, 0), (0, 1))).clip(-1, 1)
if __name__ == "__main__":
    import gymnasium
    envs = gymnasium.make_vec("gymnasium_robotics:FetchReach-v4", 6)
    policy, obs = Policy(envs), envs.reset(seed=0)[0]
    for _ in range(50):
        obs, *_, last = envs.step(policy(obs))
    print(last["is_success"].astype(int).tolist())
"""


def test_fetchs_success_is_that_of_its_last_step(tmp_path):
    (file := tmp_path / "passes_by.py").write_text(PASSES_BY)
    python = Simulator("env", file, FETCH["requires"]).interpreter()
    last = json.loads(processes.run(python, file).stdout)
    result = envcore.evaluate(ID, f"{file}:Policy", episodes=6, options=FETCH)
    assert [row["success"] for row in result.episodes] == last and 0 < sum(last) < 6
    assert result.summary["success_by_rule"]["any"] == 1


@pytest.mark.parametrize("words", [["Reacher-v5"], [ID, "--option=id=Reacher-v5"]])
def test_a_mujoco_id_is_filmed_with_no_display(words, tmp_path):
    words = [*words, *[f"--option=python={sys.executable}"] * (ID in words), "--video=a.gif"]
    command = [processes.command("envcore"), "run", *words, "--episodes=1", "--max-steps=2"]
    variables = {**processes.NO_DISPLAY, "MUJOCO_GL": None, "PYOPENGL_PLATFORM": None}
    processes.run(*command, env=variables, cwd=tmp_path)
    assert np.std(Image.open(tmp_path / "a.gif").convert("RGB")) > 10
    refused = processes.run(*command, env=variables | {"MUJOCO_GL": "glfw"}, cwd=tmp_path, exits=1)
    assert "libosmesa6" in refused.stderr


def test_on_macos_the_back_end_is_left_to_each_library(monkeypatch):
    monkeypatch.setattr(gl, "working_backend", lambda python: "cgl")
    assert gl.variables_for_drawing(Path("python")) == {}
