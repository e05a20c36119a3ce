"""Checkpoints that Brax writes, as policies and as ONNX."""

import functools
import json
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
from policy_helpers import DRIFT, returns, save_network

import envcore
from envcore.jax_batch import wrap_for_training
from envcore_policies.cli import main

pytestmark = pytest.mark.slow

scored = functools.partial(envcore.evaluate, DRIFT, episodes=4)
AGENTS = {"ppo": (ppo_networks, ppo_checkpoint), "sac": (sac_networks, sac_checkpoint)}


def saved(folder, agent="ppo", step=1, keys=None, normalizes=True, sizes=(3, 2), **settings):
    """Save a network with Brax's own functions, and return its own inference."""
    networks, saver = AGENTS[agent]
    factory = functools.partial(getattr(networks, f"make_{agent}_networks"), **settings)
    random = np.random.default_rng(step)
    inputs, outputs = sizes
    seen = jax.tree.map(lambda size: random.normal(0.3, 2, (20, size)).astype("f"), keys or inputs)
    statistics = running_statistics.update(
        running_statistics.init_state(jax.tree.map(lambda x: x[0], seen)), seen
    )
    sizes = {key: (size,) for key, size in keys.items()} if keys else inputs
    normalize = {"preprocess_observations_fn": running_statistics.normalize} if normalizes else {}
    built = factory(sizes, outputs, **normalize)
    weights = built.policy_network.init(jax.random.PRNGKey(step))
    params = (
        statistics,
        jax.tree.map(lambda x: x + random.normal(0, 0.05, x.shape).astype("f"), weights),
    )
    saver.save(folder, step, params, checkpoint.network_config(sizes, outputs, normalizes, factory))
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


@pytest.mark.parametrize("agent", AGENTS)
def test_a_config_that_names_no_activation_has_braxs_default(agent, tmp_path):
    expected = returns(scored(saved(tmp_path, agent)))
    (file,) = tmp_path.glob("*/*_network_config.json")
    config = json.loads(file.read_text())
    del config["network_factory_kwargs"]["activation"]  # as Brax 0.13 does
    file.write_text(json.dumps(config))
    assert_allclose(returns(scored(tmp_path)), expected, atol=1e-5)
    file.write_text(json.dumps(config | {"network_factory_kwargs": {}}))
    with pytest.raises(envcore.PolicyError, match="does not record its network"):
        scored(tmp_path)


def on_cartpole(policy, policy_options=None, **options):
    unlimited = {"actuator_ctrllimited": False}  # or the motor itself would clip
    options = {"impl": "mujoco", "max_episode_steps": 9, "model": unlimited, **options}
    keywords = {"episodes": 2, "options": options, "policy_options": policy_options}
    return returns(envcore.evaluate("playground/CartpoleBalance-v0", policy, **keywords))


def test_actions_that_were_never_squashed_are_never_clipped(tmp_path):
    wide = {"distribution_type": "normal", "mean_kernel_init_fn": jax.nn.initializers.normal}
    wide["mean_kernel_init_kwargs"] = {"stddev": 50.0}
    theirs, file = saved(tmp_path / "run", sizes=(5, 1), **wide), tmp_path / "policy.onnx"
    assert main(["export", str(tmp_path / "run"), str(file)]) == 0
    expected = on_cartpole(theirs, clip_actions=False)
    assert not np.allclose(expected, on_cartpole(theirs), atol=1e-3)
    for policy in (tmp_path / "run", file):
        assert_allclose(on_cartpole(policy), expected, atol=1e-4)
        with pytest.raises(envcore.PolicyError, match="Leave out the env's option clip_actions"):
            on_cartpole(policy, clip_actions=True)


def test_an_action_outside_the_box_of_an_id_that_does_not_clip_is_refused(tmp_path):
    weights = {"w": np.full((5, 1), 3, "f")}
    file = save_network(tmp_path / "a.onnx", None, {"obs": [1, 5]}, {"out": [1, 1]}, weights)
    with pytest.raises(envcore.PolicyError, match=r"outside Box.*option actions"):
        on_cartpole(file, clip_actions=False)
    assert on_cartpole(file, {"actions": "clip"}, clip_actions=False) == on_cartpole(file)


def test_playgrounds_config_holds_the_env_to_the_interface_of_training(tmp_path):
    theirs = saved(tmp_path / "checkpoints", sizes=(5, 1))
    config = {"ctrl_dt": 0.02, "episode_length": 7, "impl": "warp", "vision": False}
    (tmp_path / "checkpoints/config.json").write_text(json.dumps(config))
    with pytest.raises(envcore.PolicyError, match=r"ctrl_dt was 0.02, and is 0.01\. To score"):
        on_cartpole(tmp_path)
    for overrides in ({"ctrl_dt": 0.02}, {"ctrl_dt": 0.01}):
        found, expected = (on_cartpole(p, config_overrides=overrides) for p in (tmp_path, theirs))
        assert_allclose(found, expected, atol=1e-5)
