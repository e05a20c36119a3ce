"""LeRobot's own commands: train on an exported store, then evaluate in each kind of batch."""

import json
import shutil
import subprocess

import numpy as np
import processes
import pytest
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.datasets.dataset_tools import delete_episodes, split_dataset
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.tdmpc.configuration_tdmpc import TDMPCConfig
from processes import command
from safetensors.torch import load_file, save_file

import envcore
from envcore_pusht import load_demos

OFFLINE = {"HF_HUB_OFFLINE": 1, **processes.NO_DISPLAY}
SMALL_ACT = [
    f"--policy.{setting}"
    for setting in (
        *("type=act", "device=cpu", "push_to_hub=false", "pretrained_backbone_weights=null"),
        *("chunk_size=8", "n_action_steps=8", "dim_model=32", "dim_feedforward=64"),
        *("n_encoder_layers=1", "use_vae=false"),
    )
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, pusht = tmp_path_factory.mktemp("lerobot"), command("envcore-pusht")
    processes.run(pusht, "generate", folder / "demos.zarr", "--episodes=3")
    processes.run(pusht, "export", folder / "demos.zarr", folder / "data", "--format=lerobot")
    return folder


@pytest.fixture(scope="module")
def checkpoint(folder):
    return trained(folder)


def trained(folder, *flags):
    processes.run(
        command("lerobot-train"),
        *("--dataset.repo_id=local/pusht", f"--dataset.root={folder / 'data'}", *SMALL_ACT, *flags),
        *("--env.type=envcore_pusht", "--env.episode_length=10", "--env_eval_freq=4"),
        *("--eval.n_episodes=2", "--eval.batch_size=2", "--steps=4", "--batch_size=4"),
        *("--num_workers=0", "--trackio.enable=false", f"--output_dir={folder / 'train'}"),
        cwd=folder,
        env=OFFLINE,
    )
    return folder / "train/checkpoints/last/pretrained_model"


def evaluated(checkpoint, out, *flags):
    processes.run(
        command("lerobot-eval"),
        *(f"--policy.path={checkpoint}", "--env.episode_length=40", f"--output_dir={out}"),
        *("--eval.n_episodes=8", "--eval.batch_size=4", *flags),
        cwd=out,
        env=OFFLINE,
    )
    assert list(out.rglob("*.mp4"))
    return json.loads((out / "eval_info.json").read_text())["per_task"][0]["metrics"]


@pytest.fixture(scope="module")
def gym_pushts(checkpoint, tmp_path_factory):
    return evaluated(checkpoint, tmp_path_factory.mktemp("theirs"), "--env.type=pusht")


def test_the_dataset_holds_the_stores_rows(folder):
    dataset = LeRobotDataset("local/pusht", root=folder / "data")
    episodes = list(load_demos(folder / "demos.zarr"))
    assert len(dataset) == sum(len(episode.action) for episode in episodes)
    row = dataset[len(episodes[0].action) + 5]
    assert np.array_equal(row["action"], episodes[1].action[5])
    assert np.array_equal(row["observation.state"], episodes[1].state[5, :2])
    assert row["observation.image"].shape == (3, 96, 96)


def test_lerobots_tools_keep_the_statistics(folder, tmp_path):
    dataset = LeRobotDataset("local/pusht", root=folder / "data")
    episodes = list(load_demos(folder / "demos.zarr", images=True))[1:]
    actions, pictures = (
        np.concatenate([getattr(e, n) for e in episodes]) for n in ("action", "img")
    )
    for part in (
        split_dataset(dataset, {"val": [0], "train": [1, 2]}, tmp_path / "split")["train"],
        delete_episodes(dataset, [0], tmp_path / "fewer", "local/fewer"),
    ):
        stats = part.meta.stats
        assert stats["action"]["mean"] == pytest.approx(actions.astype(float).mean(0))
        assert stats["action"]["std"] == pytest.approx(actions.astype(float).std(0))
        assert (stats["action"]["q01"] < stats["action"]["q99"]).all()
        colors = pictures.mean((0, 1, 2), dtype=float) / 255
        assert stats["observation.image"]["mean"].ravel() == pytest.approx(colors)


def test_training_evaluates(checkpoint, folder):
    assert list((folder / "train/eval").rglob("*.mp4"))


def test_training_on_corners_evaluates(folder, tmp_path):
    export = (command("envcore-pusht"), "export", folder / "demos.zarr", tmp_path / "data")
    processes.run(*export, "--corners")
    trained(tmp_path, "--env.obs_type=environment_state_agent_pos", "--env.use_native_batch=true")
    assert list((tmp_path / "train/eval").rglob("*.mp4"))


@pytest.mark.parametrize(
    "batch",
    ["--eval.use_async_envs=false", "--eval.use_async_envs=true", "--env.use_native_batch=true"],
)
def test_returns_equal_gym_pushts(batch, checkpoint, gym_pushts, tmp_path):
    ours = evaluated(checkpoint, tmp_path, "--env.type=envcore_pusht", batch)
    assert max(gym_pushts["sum_rewards"]) > 1
    for name in ("sum_rewards", "max_rewards", "successes"):
        assert ours[name] == pytest.approx(gym_pushts[name], abs=1e-6)


def test_episodes_that_end_early_get_the_returns_of_lerobots_own_batch(
    checkpoint, tmp_path_factory
):
    flags = ["--env.type=envcore_pusht", '--env.options={"success_threshold": 0.05}']
    own, native = (
        evaluated(checkpoint, tmp_path_factory.mktemp("early"), *flags, batch)
        for batch in ("--eval.use_async_envs=false", "--env.use_native_batch=true")
    )
    assert 0 < sum(own["successes"]) < 8
    for name in ("sum_rewards", "max_rewards", "successes"):
        # LeRobot's own batch gives float32 rewards, and so sums them in float32.
        assert native[name] == pytest.approx(own[name], rel=1e-6)


def test_envcore_run_gives_its_folder_the_scores_of_lerobot_eval(checkpoint, gym_pushts, tmp_path):
    options = {"obs_type": "pixels_agent_pos", "max_episode_steps": 40}
    result = envcore.evaluate(
        "pusht/GymPushT-v0", checkpoint, episodes=8, seed=1000, num_envs=4, options=options
    )
    for ours, theirs in (("return", "sum_rewards"), ("max_reward", "max_rewards")):
        assert [row[ours] for row in result.episodes] == pytest.approx(gym_pushts[theirs], abs=1e-6)
    assert "lerobot" in result.summary["versions"]
    with pytest.raises(envcore.PolicyError, match="obs_type=pixels_agent_pos"):
        envcore.evaluate("pusht/GymPushT-v0", checkpoint)
    old = shutil.copytree(checkpoint, tmp_path / "old")
    (old / "model.safetensors").write_bytes((old / "model.safetensors").read_bytes()[:9999])
    with pytest.raises(envcore.PolicyError, match="cut off"):
        envcore.evaluate("pusht/GymPushT-v0", old, options=options)
    (old / "policy_preprocessor.json").unlink()
    with pytest.raises(envcore.PolicyError, match="migrate_policy_normalization"):
        envcore.evaluate("pusht/GymPushT-v0", old, options=options)


def test_served_it_gives_whole_chunks_and_the_same_scores(checkpoint, gym_pushts):
    env_id, option = "pusht/GymPushT-v0", "--option=obs_type=pixels_agent_pos"
    serve = [command("envcore-policies"), "serve", checkpoint, "--env", env_id, option, "--port=0"]
    with processes.started(*serve, env=OFFLINE, stdout=subprocess.PIPE) as server:
        address = next(line for line in server.stdout if line.startswith("Serving")).split()[-1]
        options = {"obs_type": "pixels_agent_pos", "max_episode_steps": 40}
        result = envcore.evaluate(
            env_id, address, episodes=8, seed=1000, action_steps=8, options=options
        )
    found = [row["return"] for row in result.episodes]
    assert found == pytest.approx(
        gym_pushts["sum_rewards"], abs=0.01
    )  # a batch of one rounds otherwise


def test_a_checkpoint_that_renames_its_camera(checkpoint, gym_pushts, tmp_path):
    renamed, old, new = (
        shutil.copytree(checkpoint, tmp_path / "a"),
        "observation.image",
        "observation.images.top",
    )
    for file in (renamed / "config.json", renamed / "policy_preprocessor.json"):
        text = file.read_text().replace(old, new)
        file.write_text(text.replace('"rename_map": {}', f'"rename_map": {{"{old}": "{new}"}}'))
    for file in renamed.glob("policy_preprocessor*.safetensors"):
        save_file({key.replace(old, new): one for key, one in load_file(file).items()}, file)
    options = {"obs_type": "pixels_agent_pos", "max_episode_steps": 40}
    result = envcore.evaluate(
        "pusht/GymPushT-v0", renamed, episodes=8, seed=1000, num_envs=4, options=options
    )
    found = [row["return"] for row in result.episodes]
    assert found == pytest.approx(gym_pushts["sum_rewards"], abs=1e-6)


def test_td_mpc_starts_from_its_last_plan_and_so_is_not_served(tmp_path):
    shapes = {"observation.state": ("STATE", 2), "observation.environment_state": ("ENV", 16)}
    config = TDMPCConfig(
        input_features={k: PolicyFeature(FeatureType[t], (n,)) for k, (t, n) in shapes.items()},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
        device="cpu",
        n_action_repeats=1,
        n_gaussian_samples=64,
        cem_iterations=1,
    )
    get_policy_class("tdmpc")(config).save_pretrained(tmp_path)
    for processor in make_pre_post_processors(config):
        processor.save_pretrained(tmp_path)
    words = ["serve", tmp_path, "--env=pusht/GymPushT-v0", "--port=0"]
    words.append("--option=obs_type=environment_state_agent_pos")
    done = processes.run(command("envcore-policies"), *words, env=OFFLINE, exits=1, timeout=120)
    assert "no history" in done.stderr
