"""Upstream's vision tasks, against upstream's own pictures on Warp."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mujoco_playground import registry
from numpy.testing import assert_allclose

import envcore
from envcore.jax_batch import HostCalls, wrap_for_training
from envcore_playground.robot_files import robot_files

pytestmark = pytest.mark.slow

CARTPOLE, VISION, VIEW = "playground/CartpoleBalance-v0", {"vision": True}, "pixels/view_0"
KEYS = jnp.stack([jax.random.PRNGKey(seed) for seed in range(3)])


@pytest.mark.long
@pytest.mark.parametrize("name", ["CartpoleBalance", "PandaPickCubeCartesian"])
def test_the_observation_is_upstreams(name):
    with robot_files(None, False):
        overrides = {**VISION, "vision_config.nworld": 3, "impl": "warp"}
        overrides |= {"naconmax": 300, "naccdmax": 300} if name.startswith("Panda") else {}
        theirs = registry.load(name, config_overrides=overrides)
    state = jax.jit(jax.vmap(theirs.reset))(KEYS)
    actions = np.full((3, theirs.action_size), 0.5, np.float32)
    stepped = jax.jit(jax.vmap(theirs.step))(state, actions)
    for impl in ("warp", "mujoco", *(["jax"] if name == "CartpoleBalance" else [])):
        envs = envcore.make_vec(f"playground/{name}-v0", 3, impl=impl, config_overrides=VISION)
        for ours, expected in ((envs.reset(seed=0)[0], state), (envs.step(actions)[0], stepped)):
            differing = np.abs(ours[VIEW] - expected.obs[VIEW])
            # Another engine rounds the state otherwise, which can move a colour by one level.
            assert differing.max() <= 1e-6 + (impl != "warp") / 255
            assert (differing > 1e-6).mean() < 0.001


def test_a_batch_of_any_size_on_either_engine_and_the_pure_form_see_the_same():
    envs = envcore.make_vec(CARTPOLE, 37, config_overrides=VISION)
    assert envs.unwrapped.max_episode_steps == 250
    first = envs.reset(seed=0)[0][VIEW]
    assert first.shape == (37, 64, 64, 3) and len({one.tobytes() for one in first}) > 20
    on_c = {"impl": "mujoco", "config_overrides": VISION}
    batch = wrap_for_training(envcore.make_jax(CARTPOLE, **on_c))
    pure = jax.jit(batch.reset)(KEYS).obs[VIEW]
    assert_allclose(envcore.make(CARTPOLE, **on_c).reset(seed=2)[0][VIEW], pure[2], atol=1e-6)
    # MJX places the pole in float32, which can move a colour across the edge of one of 255 levels.
    assert_allclose(pure, first[:3], atol=1 / 255 + 1e-6)
    ended = [envs.step(np.ones((37, 1)))[2] for _ in range(100)]
    assert np.any(ended, axis=0).all()


def test_a_randomised_colour_shows():
    def recolour(model, keys):
        shades = jax.vmap(lambda key: jax.random.uniform(key, (3,)))(keys)
        colors = jax.vmap(lambda shade: model.geom_rgba.at[:, :3].set(shade))(shades)
        axes = jax.tree.map(lambda _: None, model).tree_replace({"geom_rgba": 0})
        return model.tree_replace({"geom_rgba": colors}), axes

    envs = envcore.make_vec(
        CARTPOLE, 3, impl="mujoco", config_overrides=VISION, randomizer=recolour
    )
    means = envs.reset(seed=[0, 1, 0])[0][VIEW].mean(axis=(1, 2, 3))
    assert means[0] == means[2] and abs(means[0] - means[1]) > 0.005


def test_a_length_that_the_task_would_overwrite_is_refused():
    with pytest.raises(envcore.OptionError, match="sets episode_length to 250 itself"):
        envcore.make(CARTPOLE, config_overrides=VISION | {"episode_length": 9})


def test_a_host_call_from_another_device_gives_the_same():
    def doubled(rows, out):
        out[:] = 2 * rows[:, :2]

    for is_on_cpu in (True, False):
        calls = HostCalls(is_on_cpu)
        found = jax.jit(jax.vmap(lambda row, calls=calls: calls.call(doubled, row, 2)))(jnp.eye(3))
        assert_allclose(found, 2 * np.eye(3)[:, :2])
