"""What Stable-Baselines3 and rsl_rl save, as policies."""

import base64
import functools
import json
import zipfile

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from numpy.testing import assert_allclose
from policy_helpers import DRIFT, Drift, returns
from rsl_rl.runners import OnPolicyRunner
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize, VecTransposeImage

import envcore
from envcore.adapters import RslRlVecEnv

pytestmark = pytest.mark.slow

scored = functools.partial(envcore.evaluate, DRIFT, episodes=4)
TRUST, SHORT = {"trust": True}, {"n_steps": 16, "batch_size": 16}
BARE = {**TRUST, "vecnormalize": False}


@pytest.mark.parametrize(
    ("algorithm", "keys", "settings"),
    [
        (sb3.PPO, None, SHORT),
        (sb3.PPO, {"a": 2, "b": 3}, SHORT),
        (sb3.A2C, None, {}),
        (sb3.SAC, None, {"buffer_size": 99}),
        (sb3.DDPG, None, {"buffer_size": 99}),
    ],
)
def test_a_model_acts_as_its_own_loaders_with_its_normalisation(
    algorithm, keys, settings, tmp_path
):
    envs = VecNormalize(make_vec_env(lambda: Drift(keys)))
    kind = "MultiInputPolicy" if keys else "MlpPolicy"
    algorithm(kind, envs, device="cpu", seed=0, **settings).learn(16).save(tmp_path / "a.zip")
    envs.save(tmp_path / "norm.pkl")
    model, norm = (
        algorithm.load(tmp_path / "a.zip"),
        VecNormalize.load(tmp_path / "norm.pkl", envs.venv),
    )

    def theirs(envs):
        return lambda obs: model.predict(norm.normalize_obs(obs), deterministic=True)[0]

    options = {**TRUST, "vecnormalize": str(tmp_path / "norm.pkl")}
    found = scored(tmp_path / "a.zip", options={"keys": keys}, policy_options=options)
    assert_allclose(returns(found), returns(scored(theirs, options={"keys": keys})), atol=1e-6)
    assert "stable-baselines3" in found.summary["versions"]


def test_discrete_actions(tmp_path):
    (model := sb3.DQN("MlpPolicy", "CartPole-v1", buffer_size=9, seed=0)).save(tmp_path / "a.zip")
    with pytest.raises(envcore.PolicyError, match="does not show whether it was trained under"):
        envcore.evaluate("CartPole-v1", tmp_path / "a.zip", policy_options=TRUST)
    found = envcore.evaluate("CartPole-v1", tmp_path / "a.zip", policy_options=BARE)
    theirs = envcore.evaluate(
        "CartPole-v1", lambda envs: lambda obs: model.predict(obs, deterministic=True)[0]
    )
    assert found.episodes == theirs.episodes


def test_nothing_is_unpickled_without_trust_and_faults_are_named(tmp_path, monkeypatch):
    envs = VecNormalize(make_vec_env(Drift))
    sb3.PPO("MlpPolicy", envs, device="cpu", **SHORT).learn(16).save(file := tmp_path / "a.zip")
    VecNormalize(make_vec_env("CartPole-v1")).save(other := tmp_path / "other.pkl")
    (cut := tmp_path / "cut.zip").write_bytes(file.read_bytes()[:5000])
    with (
        monkeypatch.context() as patch,
        pytest.raises(envcore.PolicyError, match=r"any code.*trust=true"),
    ):
        patch.setattr(sb3.PPO, "load", None)
        scored(file)
    for policy, options, message in [
        (file, {"trust": "yes"}, "true or false"),
        (file, TRUST, "trained under VecNormalize"),
        (file, {**TRUST, "vecnormalize": other}, "is for the observations"),
        (file, {**TRUST, "vecnormalize": cut}, "as what VecNormalize saves"),
        (cut, TRUST, "cut off"),
    ]:
        with pytest.raises(envcore.PolicyError, match=message):
            scored(policy, policy_options=options)


def test_sampling_is_seeded_by_episode(tmp_path):
    sb3.PPO("MlpPolicy", Drift(), device="cpu", seed=3).save(file := tmp_path / "a.zip")
    options = {**TRUST, "deterministic": False}
    sampled = [returns(scored(file, num_envs=count, policy_options=options)) for count in (1, 3)]
    assert_allclose(*sampled, atol=1e-6)
    assert not np.allclose(sampled[0], returns(scored(file, policy_options=TRUST)), atol=0.01)


def test_other_actions_are_refused(tmp_path):
    sb3.PPO("MlpPolicy", Drift(bound=1), device="cpu").save(file := tmp_path / "a.zip")
    with pytest.raises(envcore.PolicyError, match=r"trained on the actions Box.-1\.0"):
        scored(file, policy_options=TRUST)
    env = gymnasium.Wrapper(gymnasium.make("CartPole-v1"))
    env.action_space = gymnasium.spaces.Discrete(1)
    sb3.PPO("MlpPolicy", env, device="cpu").save(file)
    with pytest.raises(envcore.PolicyError, match=r"Discrete.1.*Discrete.2"):
        envcore.evaluate("CartPole-v1", file, policy_options=TRUST)


def test_dqn_explores_at_its_last_rate_and_td3_cannot(tmp_path):
    frugal = {"optimize_memory_usage": True, "buffer_size": 9}
    frugal["replay_buffer_kwargs"] = {"handle_timeout_termination": False}
    model = sb3.DQN("MlpPolicy", "CartPole-v1", **frugal)
    model.exploration_rate = 0.4
    model.save(file := tmp_path / "a.zip")
    envs = envcore.make_vec("CartPole-v1", 1000)
    obs = envs.reset(seed=0)[0]
    with envcore.open_policy(file) as factory:
        greedy, exploring = (factory(envs, **BARE, deterministic=d)(obs) for d in (True, False))
    assert np.mean(greedy != exploring) == pytest.approx(0.2, abs=0.04)
    sb3.TD3("MlpPolicy", Drift(), **frugal).save(file)
    with pytest.raises(envcore.PolicyError, match="never stochastic"):
        scored(file, policy_options={**BARE, "deterministic": False})


def test_a_schedule_is_never_unpickled(tmp_path):
    schedules = {"learning_rate": lambda left: left, "clip_range": lambda left: left}
    sb3.PPO("MlpPolicy", Drift(), device="cpu", **schedules).save(file := tmp_path / "a.zip")
    aborts = base64.b64encode(b"cos\nabort\n(tR.").decode()  # as another Python's bytecode may
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(tmp_path / "b.zip", "w") as new:
        data = json.loads(old.read("data"))
        for name in (*schedules, "lr_schedule"):
            data[name][":serialized:"] = aborts
        for name in old.namelist():
            new.writestr(name, json.dumps(data) if name == "data" else old.read(name))
    found, expected = (scored(one, policy_options=TRUST) for one in (tmp_path / "b.zip", file))
    assert found.episodes == expected.episodes


class Seen(Drift):
    def __init__(self):
        super().__init__()
        self.observation_space = gymnasium.spaces.Box(0, 255, (8, 9, 3), np.uint8)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_normalised_pictures_in_either_layout(tmp_path, monkeypatch, is_transposed):
    spec = gymnasium.envs.registration.EnvSpec("Seen-v0", Seen, max_episode_steps=3)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    envs = make_vec_env(Seen)
    envs = VecNormalize(VecTransposeImage(envs) if is_transposed else envs)
    (model := sb3.PPO("MlpPolicy", envs, device="cpu", **SHORT).learn(16)).save(tmp_path / "a.zip")
    envs.save(tmp_path / "norm.pkl")
    order = (0, 3, 1, 2) if is_transposed else (0, 1, 2, 3)

    def theirs(_):
        return lambda obs: model.predict(
            envs.normalize_obs(obs.transpose(order)), None, None, True
        )[0]

    options = {**TRUST, "vecnormalize": tmp_path / "norm.pkl"}
    found = envcore.evaluate(spec.id, tmp_path / "a.zip", episodes=2, policy_options=options)
    assert_allclose(returns(found), returns(envcore.evaluate(spec.id, theirs, episodes=2)), 1e-5)


def test_rsl_rls_own_export_acts_as_its_policy(tmp_path):
    network = {"class_name": "MLPModel", "hidden_dims": [32, 32], "obs_normalization": True}
    config = {
        "algorithm": {"class_name": "PPO"},
        "actor": {**network, "distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": dict(network),
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "num_steps_per_env": 12,
        "save_interval": 50,
    }
    envs = RslRlVecEnv(envcore.make_vec(DRIFT, 4, autoreset_mode="SameStep"), seed=0)
    (runner := OnPolicyRunner(envs, config)).learn(1)
    runner.export_policy_to_onnx(str(tmp_path))
    policy = runner.get_inference_policy()
    theirs = scored(lambda envs: lambda obs: policy({"policy": torch.from_numpy(obs)}).detach())
    assert_allclose(returns(scored(tmp_path / "policy.onnx")), returns(theirs), atol=1e-5)
