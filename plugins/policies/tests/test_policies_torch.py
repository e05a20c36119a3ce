"""What Stable-Baselines3 and rsl_rl save, as policies."""

import functools

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from numpy.testing import assert_allclose
from policy_helpers import DRIFT, Drift, returns
from rsl_rl.runners import OnPolicyRunner
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import envcore
from envcore.adapters import RslRlVecEnv

pytestmark = pytest.mark.slow

scored = functools.partial(envcore.evaluate, DRIFT, episodes=4)
TRUST, SHORT = {"trust": True}, {"n_steps": 16, "batch_size": 16}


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
    found = envcore.evaluate("CartPole-v1", tmp_path / "a.zip", policy_options=TRUST)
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
        (file, {"trust": "yes"}, "True or False"),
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
