"""A small policy on Meta-World, ALOHA and LIBERO: `envcore run` against `lerobot-eval`."""

import json
import os
import sysconfig
from pathlib import Path

import numpy as np
import processes
import pytest
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from libero_setup import assets_folder, upstream_python
from processes import command

import envcore
from envcore_aloha.envs import SIMULATOR as ALOHA
from envcore_lerobot.prompts import prompt_for
from envcore_libero.envs import SIMULATOR as LIBERO
from envcore_metaworld.envs import SIMULATOR as META_WORLD

OFFLINE = {"HF_HUB_OFFLINE": 1, "MUJOCO_GL": "osmesa", **processes.NO_DISPLAY}
SEED = 1007
SMALL = {"dim_model": 32, "dim_feedforward": 64, "n_encoder_layers": 1, "use_vae": False}


def saved_act(folder, cameras, picture, size, steps, action):
    """An untrained ACT. `action` has the mean and the spread of its actions."""
    shapes = {f"observation.{camera}": ("VISUAL", picture) for camera in cameras}
    shapes["observation.state"] = ("STATE", (size,))
    config = ACTConfig(
        input_features={key: PolicyFeature(FeatureType[t], s) for key, (t, s) in shapes.items()},
        output_features={"action": PolicyFeature(FeatureType.ACTION, tuple(action["mean"].shape))},
        chunk_size=steps,
        n_action_steps=steps,
        pretrained_backbone_weights=None,
        device="cpu",
        **SMALL,
    )
    torch.manual_seed(0)
    get_policy_class("act")(config).save_pretrained(folder)
    for processor in make_pre_post_processors(config, dataset_stats={"action": action}):
        processor.save_pretrained(folder)


def lent_by(simulator, folder):
    """Link what LeRobot's environment lacks of a simulator's. None can hold both simulators."""
    (theirs,) = simulator.interpreter().parents[1].glob("lib/*/site-packages")
    folder.mkdir()
    for entry in theirs.iterdir():
        if not any(Path(sysconfig.get_path("purelib")).glob(entry.name.partition("-")[0])):
            (folder / entry.name).symlink_to(entry)
    return folder


def assert_same_scores(checkpoint, simulator, env_id, options, *flags):
    out = checkpoint.parent / "eval"
    given = (f"--policy.path={checkpoint}", f"--output_dir={out}", "--eval.use_async_envs=false")
    sizes = ("--eval.n_episodes=1", "--eval.batch_size=1", f"--seed={SEED}")
    env = {**OFFLINE, "PYTHONPATH": lent_by(simulator, checkpoint.parent / "lent")}
    processes.run(command("lerobot-eval"), *given, *sizes, *flags, env=env, timeout=3000)
    theirs = json.loads((out / "eval_info.json").read_text())["per_task"][0]["metrics"]
    (row,) = envcore.evaluate(env_id, checkpoint, episodes=1, seed=SEED, options=options).episodes
    assert row["return"] > 0
    assert [row["return"]] == pytest.approx(theirs["sum_rewards"], rel=1e-6)
    assert [row["max_reward"]] == pytest.approx(theirs["max_rewards"], rel=1e-6)
    assert [row["success"]] == theirs["successes"]


def test_meta_world(tmp_path):
    """It pushes the drawer shut, so that its episode is short."""
    action = {"mean": torch.tensor([0, 0.6, -0.2, 1]), "std": torch.full((4,), 0.1)}
    saved_act(tmp_path / "act", ["image"], (3, 480, 480), 4, 10, action)
    flags = ("--env.type=metaworld", "--env.task=drawer-close-v3")
    assert_same_scores(
        tmp_path / "act",
        META_WORLD,
        "metaworld/DrawerClose-v3",
        {"obs_type": "pixels_agent_pos"},
        *flags,
    )


def test_aloha(tmp_path):
    """It moves to where a recorded episode grasps the cube, so that it earns a reward."""
    recorded = np.load(Path(os.environ["ENVCORE_REFERENCE"], "aloha.npz"))
    grasp = torch.tensor(recorded["action"][list(recorded["seed"]).index(SEED), 120])
    action = {"mean": grasp, "std": torch.full((14,), 0.003)}
    saved_act(tmp_path / "act", ["images.top"], (3, 480, 640), 14, 10, action)
    flags = ("--env.type=aloha", "--env.task=AlohaTransferCube-v0", "--env.episode_length=40")
    options = {"max_episode_steps": 40}
    assert_same_scores(tmp_path / "act", ALOHA, "aloha/TransferCube-v0", options, *flags)


# lerobot-eval itself, but for keeping its actions: its rows alone would show only that all failed.
KEEPING_ACTIONS = """
import os, libero.libero, numpy
from lerobot.scripts import lerobot_eval
libero.libero._assets_path_cache = os.environ["ENVCORE_LIBERO_ASSETS"]
rollout = lerobot_eval.rollout
def keeping(*args, **kwargs):
    played = rollout(*args, **kwargs)
    numpy.save("actions.npy", played["action"])
    return played
lerobot_eval.rollout = keeping
lerobot_eval.main()"""


def test_libero(tmp_path, monkeypatch):
    action = {"mean": torch.zeros(7), "std": torch.full((7,), 0.5)}
    saved_act(
        act := tmp_path / "act", ["images.image", "images.image2"], (3, 360, 360), 8, 5, action
    )
    flags = [f"--policy.path={act}", "--output_dir=eval", "--eval.use_async_envs=false"]
    flags += ["--env.type=libero", "--env.task=libero_spatial", "--env.task_ids=[4]"]
    flags += ["--env.episode_length=20", "--eval.n_episodes=2", "--eval.batch_size=2"]
    lent = {
        "PYTHONPATH": lent_by(LIBERO, tmp_path / "lent"),
        "LIBERO_CONFIG_PATH": tmp_path / "config",
    }
    processes.python(
        "-c", KEEPING_ACTIONS, *flags, cwd=tmp_path, env=upstream_python()[1] | OFFLINE | lent
    )
    theirs = json.loads((tmp_path / "eval/eval_info.json").read_text())["per_task"][0]["metrics"]
    monkeypatch.setenv("ENVCORE_LIBERO_ASSETS", str(assets_folder()))
    given = {"options": {"protocol": "lerobot"}, "max_steps": 20, "trajectories": True}
    out = tmp_path / "ours"
    rows = envcore.evaluate(
        "libero/spatial_4-v0", act, episodes=2, seed=1000, out=out, **given
    ).episodes
    assert [row["success"] for row in rows] == theirs["successes"]
    assert [row["return"] for row in rows] == theirs["sum_rewards"]
    ours = np.array([envcore.load_trajectory(out, seed)["actions"] for seed in (1000, 1001)])
    np.testing.assert_array_equal(ours, np.load(tmp_path / "actions.npy"))
    assert np.abs(ours[0] - ours[1]).max() > 1e-4


@pytest.mark.parametrize(
    ("env_id", "words"),
    [("metaworld/PickPlaceWall-v3", "bypass a wall"), ("aloha/Insertion-v0", "Insert the peg")],
)
def test_a_task_has_lerobots_own_sentence(env_id, words):
    envs = envcore.make_vec(env_id, 1, obs_type="state")
    assert words in prompt_for(envs)
    envs.close()
