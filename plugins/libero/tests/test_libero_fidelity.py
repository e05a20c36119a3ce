"""Our tasks against LIBERO itself, bit for bit."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import processes
import pytest
from libero_setup import upstream_python
from numpy.testing import assert_array_equal
from PIL import Image

import envcore
from envcore.batching import take
from envcore_libero import scripted
from envcore_libero.tasks import TASKS

pytestmark = [pytest.mark.posix, pytest.mark.slow]

UPSTREAM = Path(__file__).parent / "data/upstream_episodes.py"


def upstreams(folder, env_id, seeds, actions, protocol="openpi", drawn=(), **more):
    """For each seed, what upstream gives after its start and after each action."""
    suite, index = env_id.removeprefix("libero/").removesuffix("-v0").split("_")
    request = {"suite": f"libero_{suite}", "index": int(index), "seeds": seeds, "drawn": drawn}
    request |= {"protocol": protocol, "actions": [np.asarray(one).tolist() for one in actions]}
    (folder / "asked.json").write_text(
        json.dumps({"depth": False, "absolute": False, **request, **more})
    )
    python, variables = upstream_python()
    processes.run(python, UPSTREAM, "asked.json", "found.npz", cwd=folder, env=variables)
    found = dict(np.load(folder / "found.npz"))
    assert found.pop("prompt") == TASKS[env_id].sentence
    return [{k.split("/")[1]: found[k] for k in found if k.startswith(f"{s}/")} for s in seeds]


def wandering(count, steps):
    """Actions that press the hand down among the objects, and go beyond the bounds too."""
    actions = np.random.default_rng(0).uniform(-1.2, 1.2, (count, steps, 7))
    actions[..., 2] -= 0.9
    return actions


def require_equal_states(folder, env_id, seeds, steps, **options):
    actions = wandering(len(seeds), steps)
    theirs = upstreams(folder, env_id, seeds, actions, **options)
    given = {"obs_type": "state", "autoreset_mode": "Disabled", "num_workers": 1}
    envs = envcore.make_vec(env_id, len(seeds), **given, **options)
    seen = [{**envs.reset(seed=seeds)[0], **envs.joint_states()}]
    for action in actions.swapaxes(0, 1):
        obs, reward, done, _, _ = envs.step(action)
        seen.append({**obs, **envs.joint_states(), "reward": reward, "done": done})
    envs.close()
    for env, episode in enumerate(theirs):
        assert list(obs) == [key for key in episode if "image" not in key][:-4]
        for key in (*obs, "qpos", "reward", "done"):
            ours = np.array([step[key][env] for step in seen if key in step])
            assert_array_equal(ours, episode[key][-len(ours) :], key, strict=True)


def test_states_equal_upstreams_in_a_scene_whose_resets_draw_ever_more(tmp_path):
    require_equal_states(tmp_path, "libero/spatial_4-v0", [2, 0], 40)


@pytest.mark.long
@pytest.mark.parametrize("env_id", TASKS)
def test_every_tasks_states_equal_upstreams(tmp_path, env_id):
    require_equal_states(tmp_path, env_id, [1, 0], 30)


def scripts_view(theirs, protocol, step, drawn):
    """Make of upstream's observation what a protocol's script does."""
    pictures = [
        theirs[f"{one}_image"][drawn.index(step)] for one in ("agentview", "robot0_eye_in_hand")
    ]
    robot = {
        key.removeprefix("robot0_"): one[step] for key, one in theirs.items() if len(one) > step
    }
    if protocol == "lerobot":
        state = {
            "eef": {"pos": robot["eef_pos"], "quat": robot["eef_quat"], "mat": robot["mat"]},
            "gripper": {"qpos": robot["gripper_qpos"], "qvel": robot["gripper_qvel"]},
            "joints": {"pos": robot["joint_pos"], "vel": robot["joint_vel"]},
        }
        return {"pixels": {"image": pictures[0], "image2": pictures[1]}, "robot_state": state}
    side, (*axis, cosine) = (224 if protocol == "openpi" else 256), robot["eef_quat"]
    front, wrist = (
        np.asarray(Image.fromarray(np.rot90(one, 2)).resize((side, side), Image.BILINEAR))
        for one in pictures
    )
    turn = np.array(axis) * 2.0 * math.acos(cosine) / np.sqrt(1 - cosine * cosine)
    state = np.concatenate([robot["eef_pos"], turn, robot["gripper_qpos"]])
    return {"image": front, "wrist_image": wrist, "state": state}


def played(env_id, seeds, actions, drawn, **options):
    """In one worker: the observations of the `drawn` steps, and whether each step succeeded."""
    envs = envcore.make_vec(env_id, len(seeds), autoreset_mode="Disabled", num_workers=1, **options)
    seen, successes = {0: envs.reset(seed=seeds)[0]}, []
    for step, action in enumerate(np.swapaxes(actions, 0, 1), 1):
        obs, _, done, _, _ = envs.step_drawing(action, np.full(len(seeds), step in drawn))
        seen |= {step: obs} if step in drawn else {}
        successes.append(done)
    envs.close()
    return seen, np.transpose(successes)


def require_equal_pictures(folder, env_id, seeds, actions, drawn, protocol):
    seen, successes = played(env_id, seeds, actions, drawn, protocol=protocol)
    for env, theirs in enumerate(upstreams(folder, env_id, seeds, actions, protocol, drawn)):
        assert_array_equal(successes[env], theirs["done"][1:])
        for step in drawn:
            np.testing.assert_equal(
                take(seen[step], env), scripts_view(theirs, protocol, step, drawn)
            )
    return seen, successes


def recorded(env_id, seed, factory, steps, **options):
    """The actions of a policy that reads the state, up to its success."""
    envs = envcore.make_vec(env_id, 1, obs_type="state", **options)
    policy, obs, actions, done = factory(envs), envs.reset(seed=seed)[0], [], False
    while not done and len(actions) < steps:
        actions.append(policy(obs))
        obs, _, done, _, _ = envs.step(actions[-1])
    envs.close()
    return np.concatenate(actions)


@pytest.mark.parametrize(
    ("protocol", "env_id", "seed"),
    [
        ("lerobot", "libero/goal_8-v0", 1003),
        pytest.param("openpi", "libero/spatial_5-v0", 3, marks=pytest.mark.long),
        pytest.param("openvla", "libero/object_0-v0", 2, marks=pytest.mark.long),
    ],
)
def test_a_whole_episode_succeeds_at_upstreams_step_with_its_pictures(
    tmp_path, protocol, env_id, seed
):
    actions = recorded(env_id, seed, scripted, 200, protocol=protocol)
    drawn = [0, 50, len(actions)]
    successes = require_equal_pictures(tmp_path, env_id, [seed], [actions], drawn, protocol)[1]
    assert np.flatnonzero(successes).tolist() == [len(actions) - 1]


def turning_the_knob(envs):
    steps = itertools.count()

    def act(obs):
        step = next(steps)
        gap = [-0.2, 0.2, 1.05 if step < 25 else 0.93] - obs["robot0_eef_pos"][0]
        return np.array([[*(12 * gap), 0, 0, 0.5 * (step >= 50), 1 if step >= 42 else -1]])

    return act


def test_one_envs_lit_stove_and_fixtures_stay_out_of_anothers_pictures(tmp_path):
    env_id, steps = "libero/10_2-v0", 75
    actions = [recorded(env_id, 1, turning_the_knob, steps), np.zeros((steps, 7))]
    seen = require_equal_pictures(tmp_path, env_id, [1, 0], actions, [0, steps], "openpi")[0]
    red, green, _ = np.moveaxis(seen[steps]["image"].astype(int), -1, 0)
    lit, unlit = (red - green > 80).sum(axis=(1, 2))
    assert lit > 100 > unlit


@pytest.mark.long
def test_depths_and_absolute_actions_equal_upstreams(tmp_path):
    env_id, actions = "libero/object_3-v0", np.tile([0.1, -0.1, 0.3, 3.0, 0.2, 0, 1], (1, 20, 1))
    (theirs,) = upstreams(
        tmp_path, env_id, [1001], actions, "lerobot", [20], depth=True, absolute=True
    )
    options = {"protocol": "lerobot", "control_mode": "absolute", "depth": True}
    obs = played(env_id, [1001], actions, [20], cameras=["agentview"], **options)[0][20]
    assert list(obs["pixels"]) == ["image"]
    assert_array_equal(obs["depth"]["image"], theirs["agentview_depth"], strict=True)
    assert_array_equal(obs["robot_state"]["eef"]["pos"][0], theirs["robot0_eef_pos"][20])
    assert obs["robot_state"]["eef"]["pos"][0] == pytest.approx(actions[0, 0, :3], abs=0.05)
