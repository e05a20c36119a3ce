"""What trainers ask of a batch, and the real Stable-Baselines3, rsl_rl and TorchRL."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import processes
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from rsl_rl.runners import OnPolicyRunner
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecExtractDictObs

import envcore
from envcore.adapters import RslRlVecEnv, SB3VecEnv
from envcore_policies.cli import main as policies_command

pytestmark = pytest.mark.slow

PUSHT, CARTPOLE = "pusht/PushT-v0", "playground/CartpoleBalance-v0"
EXAMPLES = Path(__file__).parent.parent / "examples"
TRAINERS_PAGE = EXAMPLES.parent / "docs/trainers.md"
NORMALIZE = ["baselines_norm/normalize"]


def batch(env_id, num_envs=3, **options):
    return envcore.make_vec(env_id, num_envs, autoreset_mode="SameStep", **options)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize("env_id", [PUSHT, CARTPOLE, "carla/StandIn-v0"])
@pytest.mark.parametrize("wrappers", [[], NORMALIZE])
def test_a_native_batch_answers_as_gymnasiums_own(env_id, wrappers):
    envs = batch(env_id, 2, render_mode="rgb_array", max_episode_steps=9, wrappers=wrappers)
    envs.reset(seed=42)
    assert envs.np_random_seed == 42
    assert envs.np_random.random() == np.random.default_rng(42).random()
    assert envs.call("_max_episode_steps") == (9, 9)
    assert_array_equal(envs.call("render"), envs.render())
    with pytest.raises(envcore.OptionError, match="Did you mean 'max_episode_steps'"):
        envs.set_attr("max_episode_step", 2)
    envs.set_attr("_max_episode_steps", 2)
    assert [envs.step(np.zeros(envs.action_space.shape))[3].all() for _ in "12"] == [False, True]
    with pytest.raises(AttributeError):
        envs.call("task_description")
    with pytest.raises(AttributeError, match='vectorization_mode="sync"'):
        _ = envs.unwrapped.envs
    for name, values in [("_max_episode_steps", [1, 2]), ("render_mode", None), ("label", [1])]:
        with pytest.raises(envcore.OptionError):
            envs.set_attr(name, values)
    envs.close()


def test_a_mode_for_gymnasiums_own_batch_is_sent_to_vector_kwargs():
    with pytest.raises(envcore.OptionError, match="vector_kwargs"):
        gymnasium.make_vec(PUSHT, 2, vectorization_mode="sync", autoreset_mode="SameStep")


def test_push_t_obeys_a_value_per_env():
    envs = batch("pusht/GymPushT-v0", 2)
    envs.reset(seed=[0, 0])
    envs.set_attr("k_p", [100, 25])
    state = envs.step(np.full((2, 2), 256.0))[0]
    single = envcore.make("pusht/GymPushT-v0")
    single.reset(seed=0)
    single.unwrapped.k_p = 25
    assert envs.get_attr("k_p") == (100, 25) and (state[0] != state[1]).any()
    assert_array_equal(state[1], single.step([256, 256])[0])


@pytest.mark.parametrize("env_id", [PUSHT, "pusht/PushTImage-v0", CARTPOLE])
def test_torchrl_rolls_out(env_id):
    from torchrl.envs import GymEnv

    env = GymEnv(env_id)
    env.set_seed(3)
    rollout = env.rollout(5)
    with envcore.make(env_id) as plain:
        plain.reset(seed=3), plain.reset()  # as set_seed and rollout each do
        for action in rollout["action"]:
            obs = plain.step(action.numpy())[0]
    key, expected = ("agent_pos", obs["agent_pos"]) if "Image" in env_id else ("observation", obs)
    assert_array_equal(rollout["next", key][-1], expected)


def test_torchrl_rolls_out_a_normalised_batch():
    from torchrl.envs import GymWrapper

    options = {"autoreset_mode": "Disabled", "max_episode_steps": 3, "wrappers": NORMALIZE}
    env = GymWrapper(envcore.make_vec(PUSHT, 2, **options))
    rollout = env.rollout(7, break_when_any_done=False)
    assert rollout["next", "truncated"][0, :, 0].tolist() == [False, False, True] * 2 + [False]
    last = rollout["next", "observation"]
    assert last.abs().max() <= 10 and last[:, 2].any(dim=-1).all()


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_sb3_sees_what_its_own_vec_env_shows(mode):
    options = {"max_episode_steps": 14}
    ours = SB3VecEnv(batch("CartPole-v1", vectorization_mode=mode, **options))
    theirs = make_vec_env("CartPole-v1", 3, env_kwargs=options)
    for envs in (ours, theirs):
        envs.seed(5)
        envs.env_method("set_wrapper_attr", "force_mag", 12.0)
    assert ours.get_attr("force_mag", [1]) == [12] and not ours.has_attr("nothing")
    assert_array_equal(ours.reset(), theirs.reset())
    endings = set()
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        results = ours.step(actions), theirs.step(actions)
        for info in (*results[0][3], *results[1][3]):
            if info.get("episode", {}).pop("t", None):
                endings.add(info["TimeLimit.truncated"])
        np.testing.assert_equal(*results)
    assert endings == {False, True}
    ours.set_attr("force_mag", 1.0, 2)
    assert ours.get_attr("force_mag") == [12, 12, 1]
    ours.close()


@pytest.mark.parametrize("mode", [None, "sync"])
def test_sb3_gives_each_env_its_own_reset_options(mode):
    ours = SB3VecEnv(batch(PUSHT, vectorization_mode=mode, max_episode_steps=2))
    theirs = DummyVecEnv([lambda: gymnasium.make(PUSHT, max_episode_steps=2)] * 3)
    options = [{"reset_to_state": [50, 60, 200, 210, 1]}, {}, {"goal_pose": [100, 100, 0]}]
    for envs in (ours, theirs):
        envs.seed(5)
    for _ in range(2):  # with seeds, and then without
        for envs in (ours, theirs):
            envs.set_options(options)
        assert_array_equal(ours.reset(), theirs.reset())
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        for _ in range(3):
            assert_array_equal(*(envs.step(np.full((3, 2), 99.0))[0] for envs in (ours, theirs)))
        options.reverse()


@pytest.mark.long
def test_sb3_trains_a_robot_on_its_state_alone():
    robots = batch("playground/Go1JoystickFlatTerrain-v0", 2, impl="mujoco", max_episode_steps=5)
    envs = VecExtractDictObs(SB3VecEnv(robots), "state")
    model = PPO("MlpPolicy", envs, n_steps=8, batch_size=16, device="cpu").learn(16)
    assert model.rollout_buffer.observations.shape[-1] == 48


def test_sb3s_curves_hold_raw_returns_and_successes():
    options = {"max_episode_steps": 8, "success_threshold": 0.01, "render_mode": "rgb_array"}
    envs = SB3VecEnv(batch(PUSHT, 16, wrappers=NORMALIZE, **options))
    model = PPO("MlpPolicy", envs, n_steps=8, batch_size=128, seed=0, device="cpu").learn(128)
    plain = batch(PUSHT, 16, **options)
    plain.reset(seed=0)
    actions = model.rollout_buffer.actions.reshape(16, 8, 2).clip(0, 512).swapaxes(0, 1)
    steps = [plain.step(action) for action in actions]
    returns = sum(step[1] for step in steps)
    assert_allclose([episode["r"] for episode in model.ep_info_buffer], returns, atol=1e-6)
    assert list(model.ep_success_buffer) == steps[-1][4]["final_info"]["is_success"].tolist()
    assert 0 < sum(model.ep_success_buffer) < 16 and len(envs.get_images()) == 16


@pytest.mark.long
def test_sb3s_ppo_learns_a_cartpole():
    envs = SB3VecEnv(batch("CartPole-v1", 16))
    model = PPO("MlpPolicy", envs, n_steps=64, batch_size=256, learning_rate=1e-3, seed=0)
    assert evaluate_policy(model.learn(40_000), envs, 16)[0] > 195  # chance gets 22


@torch.inference_mode()
def mean_return(policy, envs):
    (obs, _), total = envs.reset(seed=1000), 0
    for _ in range(envs.max_episode_length):
        obs, reward, _, extras = envs.step(policy(obs))
        total += reward.mean().item()
    assert extras["log"]["Episode/return"].mean().item() == pytest.approx(total)
    return total


@pytest.mark.long
def test_rsl_rls_ppo_learns_a_cartpole(tmp_path):
    torch.manual_seed(0)
    envs, trial = (RslRlVecEnv(batch(CARTPOLE, 64, max_episode_steps=300), seed=0) for _ in "12")
    network = {"class_name": "MLPModel", "hidden_dims": [32, 32], "obs_normalization": True}
    config = {
        "algorithm": {"class_name": "PPO", "entropy_coef": 0.0, "use_clipped_value_loss": False},
        "actor": {**network, "distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": dict(network),
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "num_steps_per_env": 24,
        "save_interval": 1000,
    }
    runner = OnPolicyRunner(envs, config, str(tmp_path))
    assert mean_return(runner.get_inference_policy(), trial) < 230
    # PPO's score rises and dips, at times that depend on the processor's rounding.
    for checkpoint in range(15):
        runner.learn(20, init_at_random_ep_len=checkpoint == 0)
        if (score := mean_return(runner.get_inference_policy(), trial)) > 270:
            break
    assert score > 270


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "pusht/PushTImage-v0"])
def test_rsl_rl_gets_clipped_actions_groups_and_shortened_first_episodes(env_id):
    envs, plain = RslRlVecEnv(batch(env_id, max_episode_steps=4), seed=0), batch(env_id)
    plain.reset(seed=0)
    envs.episode_length_buf = torch.tensor([0, 2, 3])
    steps = [envs.step(torch.full((3, envs.num_actions), 1e4)) for _ in range(8)]
    ends = [[i + 1 for i, step in enumerate(steps) if step[2][env]] for env in range(3)]
    assert ends == [[4, 8], [2, 6], [1, 5]] and envs.episode_length_buf.tolist() == [0, 2, 3]
    for step, env in zip(steps[:4], (2, 1, None, 0), strict=True):
        expected = plain.step(plain.action_space.high)[0]
        expected = expected if isinstance(expected, dict) else {"policy": expected}
        assert torch.equal(step[3]["time_outs"], step[2].bool())
        for name in expected if env is not None else ():
            assert_array_equal(step[3]["final_obs"][name][env], expected[name][env].astype("f"))
            assert not torch.equal(step[0][name][env], step[3]["final_obs"][name][env])


def test_rsl_rl_takes_bfloat16_and_trains_with_curiosity(tmp_path):
    envs, plain = RslRlVecEnv(batch("Pendulum-v1"), seed=0), batch("Pendulum-v1")
    plain.reset(seed=0)
    obs = envs.step(torch.full((3, 1), 0.5, dtype=torch.bfloat16))[0]
    assert_array_equal(obs["policy"], plain.step(np.full((3, 1), 0.5, "f"))[0])
    assert (envs.step_dt, RslRlVecEnv(batch(PUSHT)).step_dt) == (0.05, 0.1)
    network = {"class_name": "MLPModel", "hidden_dims": [8]}
    rnd = {"weight": 2.0, "num_outputs": 2, "predictor_hidden_dims": [8], "target_hidden_dims": [8]}
    config = {
        "algorithm": {"class_name": "PPO", "rnd_cfg": rnd},
        "actor": {**network, "distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": dict(network),
        "obs_groups": {name: ["policy"] for name in ("actor", "critic", "rnd_state")},
        "num_steps_per_env": 8,
        "save_interval": 1000,
    }
    runner = OnPolicyRunner(envs, config, str(tmp_path))
    runner.learn(1)
    assert runner.alg.rnd.weight == pytest.approx(0.1)


def test_the_advice_for_a_space_that_rsl_rl_cannot_use_works():
    class Counting(gymnasium.Env):
        observation_space = gymnasium.spaces.Discrete(3)
        action_space = gymnasium.spaces.Box(-1, 1)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {}

        def step(self, action):
            return 2, 0.0, True, False, {}

    gymnasium.register("Counting-v0", Counting)
    try:
        with pytest.raises(envcore.OptionError) as refusal:
            RslRlVecEnv(batch("Counting-v0"))
        advice = str(refusal.value).partition("each env: ")[2].removesuffix(".")
        envs = RslRlVecEnv(
            eval(advice, {"gymnasium": gymnasium, "id": "Counting-v0", "num_envs": 2})
        )
    finally:
        del gymnasium.registry["Counting-v0"]
    obs, *_, extras = envs.step(torch.zeros(2, 1))
    assert obs["policy"].tolist() == [[1, 0, 0]] * 2
    assert extras["final_obs"]["policy"].tolist() == [[0, 0, 1]] * 2


def test_what_an_adapter_cannot_serve_is_refused_with_the_remedy():
    for adapter in (SB3VecEnv, RslRlVecEnv):
        for env in (envcore.make_vec(PUSHT, 2), envcore.make(PUSHT)):
            with pytest.raises(envcore.OptionError, match='autoreset_mode="SameStep"'):
                adapter(env)
    with pytest.raises(envcore.OptionError, match="continuous"):
        RslRlVecEnv(batch("CartPole-v1"))
    envs = RslRlVecEnv(gymnasium.wrappers.vector.ClipReward(batch(PUSHT), 0, 1))
    with pytest.raises(envcore.OptionError, match="init_at_random_ep_len=False"):
        envs.episode_length_buf = torch.ones(3)
    with pytest.raises(envcore.ActionError):
        envs.step(torch.full((3, 2), torch.inf))
    code = """
        import sys, envcore.adapters
        sys.modules.update(stable_baselines3=None, torch=None)
        for name in envcore.adapters.__all__:
            try:
                getattr(envcore.adapters, name)
            except envcore.SetupError as error:
                print(str(error).partition("Run: ")[2])
    """
    assert processes.printed_by(code) == "pip install rsl-rl-lib\npip install stable-baselines3\n"


def test_minaris_collector_gives_a_dataset_whose_env_a_new_process_recovers(tmp_path):
    variables = {"MINARI_DATASETS_PATH": tmp_path}
    (snippet,) = re.findall(r"## Minari.*?```py\n(.*?)```", TRAINERS_PAGE.read_text(), re.DOTALL)
    processes.printed_by(snippet, env=variables)
    code = """
    import minari
    dataset = minari.load_dataset("pusht/random-v0")
    env, episode = dataset.recover_environment(), dataset[1]
    seen = [env.reset(seed=1)[0], *(env.step(action)[0] for action in episode.actions)]
    print(env.unwrapped.options.legacy, len(seen), (episode.observations == seen).all())"""
    assert processes.printed_by(code, env=variables) == "True 301 True\n"


def test_predictive_sampling_swings_up_the_pole():
    words = processes.python(EXAMPLES / "predictive_sampling.py").stdout.split()
    assert float(words[1]) > 700 and float(words[-1]) > 0.98


def returns_of(example, *words):
    printed = processes.python(EXAMPLES / example, *words, env={"XLA_FLAGS": ""}).stdout
    return [float(line.split()[-1]) for line in printed.splitlines() if ": return" in line]


@pytest.mark.long
def test_brax_ppo_learns_cheetah_and_its_checkpoint_and_export_score_alike(tmp_path):
    env_id, file = "playground/CheetahRun-v0", tmp_path / "policy.onnx"
    first, *_, last = returns_of("brax_ppo.py", env_id, "--steps=600000", "--checkpoints", tmp_path)
    assert last > max(100, 2 * first)
    assert policies_command(["export", str(tmp_path), str(file)]) == 0
    results = [
        envcore.evaluate(env_id, policy, episodes=32, options={"impl": "mujoco"})
        for policy in (tmp_path, file)
    ]
    of_folder, of_file = (one.summary["metrics"]["return"] for one in results)
    assert of_folder["mean"] > 100
    assert of_folder["ci95"][0] < of_file["mean"] < of_folder["ci95"][1]


@pytest.mark.long
def test_brax_ppo_learns_push_t():
    *_, trained, random = returns_of("pusht_ppo.py")
    assert trained > 2 * random


@pytest.mark.long
def test_brax_ppo_bootstraps_at_the_time_limit_and_apg_scrambles_the_steps():
    code = """
    import envcore, math
    from brax.training.agents.apg import train as apg
    from brax.training.agents.ppo import train as ppo
    from envcore.jax_batch import wrap_for_training

    env = envcore.make_jax("brax/InvertedPendulum-v0", backend="spring")
    shared = dict(episode_length=5, num_envs=4, num_eval_envs=4, wrap_env_fn=wrap_for_training)
    small = dict(batch_size=4, num_minibatches=1, unroll_length=8, bootstrap_on_timeout=True)
    for *_, metrics in (
        ppo.train(env, 64, **shared, **small),
        apg.train(env, policy_updates=2, horizon_length=8, **shared),
    ):
        print(all(map(math.isfinite, metrics.values())), metrics["eval/avg_episode_length"] <= 5)"""
    assert processes.printed_by(code).split() == ["True"] * 4
