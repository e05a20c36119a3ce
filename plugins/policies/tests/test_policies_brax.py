"""Checkpoints that Brax writes, as policies and as ONNX."""

import functools
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import processes
import pytest
from brax.training import checkpoint
from brax.training.acme import running_statistics
from brax.training.agents.ppo import checkpoint as ppo_checkpoint
from brax.training.agents.ppo import networks as ppo_networks
from brax.training.agents.ppo import train as ppo
from brax.training.agents.sac import checkpoint as sac_checkpoint
from brax.training.agents.sac import networks as sac_networks
from flax import linen
from numpy.testing import assert_allclose
from policy_helpers import DRIFT, returns

import envcore
from envcore.jax_batch import wrap_for_training
from envcore_policies.cli import main

pytestmark = pytest.mark.slow

scored = functools.partial(envcore.evaluate, DRIFT, episodes=4)
AGENTS = {"ppo": (ppo_networks, ppo_checkpoint), "sac": (sac_networks, sac_checkpoint)}


def saved(folder, agent="ppo", step=1, keys=None, normalizes=True, **settings):
    """Save a network with Brax's own functions, and return its own inference."""
    networks, saver = AGENTS[agent]
    factory = functools.partial(getattr(networks, f"make_{agent}_networks"), **settings)
    random = np.random.default_rng(step)
    seen = jax.tree.map(lambda size: random.normal(0.3, 2, (20, size)).astype("f"), keys or 3)
    statistics = running_statistics.update(
        running_statistics.init_state(jax.tree.map(lambda x: x[0], seen)), seen
    )
    sizes = {key: (size,) for key, size in keys.items()} if keys else 3
    normalize = {"preprocess_observations_fn": running_statistics.normalize} if normalizes else {}
    built = factory(sizes, 2, **normalize)
    weights = built.policy_network.init(jax.random.PRNGKey(step))
    params = (
        statistics,
        jax.tree.map(lambda x: x + random.normal(0, 0.05, x.shape).astype("f"), weights),
    )
    saver.save(folder, step, params, checkpoint.network_config(sizes, 2, normalizes, factory))
    policy = networks.make_inference_fn(built)(params, deterministic=True)
    return lambda envs: lambda obs: policy(obs, None)[0]


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("ppo", {}),
        ("ppo", {"normalizes": False, "activation": linen.gelu}),
        ("ppo", {"keys": {"state": 3, "mine": 3}, "policy_obs_key": "mine"}),
        ("ppo", {"distribution_type": "normal", "mean_clip_scale": 2.0, "activation": linen.elu}),
        ("sac", {}),
        ("sac", {"policy_network_layer_norm": True}),
    ],
)
def test_the_folder_and_its_export_give_braxs_actions(agent, settings, tmp_path):
    options = {"keys": settings.get("keys")}
    expected = returns(scored(saved(tmp_path / "run", agent, **settings), options=options))
    assert_allclose(returns(scored(tmp_path / "run", options=options)), expected, atol=1e-5)
    file = tmp_path / "policy.onnx"
    assert main(["export", str(tmp_path / "run"), str(file)]) == 0
    chosen = {"obs_key": "mine"} if "keys" in settings else {}
    assert_allclose(
        returns(scored(file, options=options, policy_options=chosen)), expected, atol=1e-4
    )


def test_the_latest_step_is_taken_and_a_later_one_is_not_resumed(tmp_path):
    policies = {step: saved(tmp_path / "run", step=step) for step in (9, 10)}
    latest = scored(tmp_path / "run", out=tmp_path / "scores")
    assert_allclose(returns(latest), returns(scored(policies[10])), atol=1e-5)
    named = scored(tmp_path / "run/000000000009")
    assert_allclose(returns(named), returns(scored(policies[9])), atol=1e-5)
    assert scored(tmp_path / "run", out=tmp_path / "scores").reused == 4
    saved(tmp_path / "run", step=11)
    with pytest.raises(envcore.DataError, match="has changed"):
        scored(tmp_path / "run", out=tmp_path / "scores")


def test_sampling_is_seeded_by_episode(tmp_path):
    saved(tmp_path)
    sampled = [
        returns(scored(tmp_path, num_envs=count, policy_options={"deterministic": False}))
        for count in (1, 3)
    ]
    assert_allclose(*sampled, atol=1e-5)
    assert not np.allclose(sampled[0], returns(scored(tmp_path)), atol=0.01)


def test_a_cut_or_mismatched_checkpoint_is_named(tmp_path):
    saved(tmp_path / "run")
    with pytest.raises(envcore.PolicyError, match=r"takes 3 .* observes 4"):
        envcore.evaluate("CartPole-v1", tmp_path / "run")
    step = shutil.copytree(tmp_path / "run/000000000001", tmp_path / "run/000000000002")
    for file in step.glob("**/d/*"):
        file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(envcore.PolicyError, match=r"000000000002 as a checkpoint.*cut off"):
        scored(tmp_path / "run")
    command = Path(sys.executable).with_name("envcore-policies")
    done = processes.run(command, "export", step, tmp_path / "a.onnx", exits=1)
    assert "cut off" in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "a.onnx").exists()
    (step / "ppo_network_config.json").unlink()
    with pytest.raises(envcore.PolicyError, match="still being written"):
        scored(tmp_path / "run")


def test_what_ppo_trains_is_scored_alike_as_a_folder_and_as_onnx(tmp_path):
    task, options = "playground/CartpoleBalance-v0", {"impl": "mujoco", "max_episode_steps": 30}
    make_policy, params, _ = ppo.train(
        envcore.make_jax(task, **options),
        200,
        episode_length=30,
        num_envs=4,
        batch_size=4,
        num_minibatches=1,
        run_evals=False,
        normalize_observations=True,
        wrap_env_fn=wrap_for_training,
        save_checkpoint_path=str(tmp_path / "run"),
    )
    trained = jax.jit(make_policy(params, deterministic=True))
    assert main(["export", str(tmp_path / "run"), str(tmp_path / "policy.onnx")]) == 0
    expected, *found = (
        returns(envcore.evaluate(task, policy, episodes=3, options=options))
        for policy in (
            lambda envs: lambda obs: trained(obs, None)[0],
            tmp_path / "run",
            tmp_path / "policy.onnx",
        )
    )
    assert_allclose(found, [expected] * 2, rtol=1e-4)
