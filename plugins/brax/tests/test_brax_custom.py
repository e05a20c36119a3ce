"""`brax/Custom-v0`."""

import functools
import inspect

import brax.envs
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from brax.envs.inverted_pendulum import InvertedPendulum
from numpy.testing import assert_allclose, assert_array_equal

import envcore

pytestmark = pytest.mark.slow

CUSTOM = "brax/Custom-v0"


class Frugal(InvertedPendulum):
    def __init__(self, price=0.5, backend="spring"):
        super().__init__(backend=backend)
        self.price = price

    def step(self, state, action):
        state = super().step(state, action)
        return state.replace(reward=state.reward - self.price * action[0] ** 2)


def stronger(system, keys):
    gears = jax.vmap(lambda key: system.actuator.gear * jax.random.uniform(key))(keys)
    axes = jax.tree.map(lambda _: None, system).tree_replace({"actuator.gear": 0})
    return system.tree_replace({"actuator.gear": gears}), axes


def test_a_stock_task_equals_its_id():
    def played(env_id, **options):
        env = envcore.make(env_id, **options)
        return [env.reset(seed=0)[0], env.step([0.5])[0]]

    for task in ("inverted_pendulum", InvertedPendulum):
        assert_array_equal(played(CUSTOM, task=task), played("brax/InvertedPendulum-v0"))


def test_a_subclass_equals_upstreams_loop_with_its_own_options_and_draws():
    env = envcore.make(CUSTOM, task=Frugal, price=2, obs_type="pixels_state", obs_size=16)
    theirs = Frugal(2)
    state = jax.jit(theirs.step)(jax.jit(theirs.reset)(jax.random.PRNGKey(3)), jnp.ones(1) / 2)
    env.reset(seed=3)
    obs, reward, *_ = env.step([0.5])
    assert_allclose(obs["state"], state.obs, atol=1e-5)
    assert reward == 0.5 and obs["pixels"].std() > 5


def test_a_randomizer_gives_each_env_its_system(monkeypatch):
    monkeypatch.setitem(brax.envs._envs, "frugal", Frugal)
    envs = envcore.make_vec(CUSTOM, 3, task="frugal", randomizer=stronger)
    before = envs.reset(seed=[0, 1, 0])[0]
    gained = (envs.step(np.ones((3, 1)))[0] - before)[:, 2]
    gears = np.array(envs.batch.carry.params["actuator.gear"][:, 0])
    assert gears[0] == gears[2] != gears[1]
    assert_allclose(gained / gears, gained[0] / gears[0], rtol=0.05)


def test_an_env_with_no_physics_steps():
    env = envcore.make(CUSTOM, task="fast")
    env.reset(seed=0)
    assert env.step([1])[1] > 0


def test_faults_are_named():
    class Forgetful(Frugal):
        def step(self, state, action):
            return super().step(state, action).replace(metrics={"cost": action[0]})

    for options, message in [
        ({}, "--option task="),
        ({"task": "antt"}, "Did you mean 'ant'"),
        ({"task": lambda: 3}, "must give an Env"),
        ({"task": Frugal, "prize": 1}, "Did you mean 'price'"),
        ({"task": Forgetful}, r"sets state.metrics\['cost'\], but its reset does not"),
    ]:
        with pytest.raises(envcore.OptionError, match=message):
            envcore.make(CUSTOM, **options)


def test_a_run_folder_digests_the_tasks_code(tmp_path):
    source = "from brax.envs.inverted_pendulum import InvertedPendulum\n" + inspect.getsource(
        Frugal
    )
    (code := tmp_path / "mine.py").write_text(source)
    options = {"task": f"{code}:Frugal", "max_episode_steps": 3}
    run = functools.partial(
        envcore.evaluate, CUSTOM, episodes=1, options=options, out=tmp_path / "a"
    )
    run()
    assert run().reused == 1
    code.write_text(source.replace("0.5", "0.6"))
    with pytest.raises(envcore.DataError, match=r"mine\.py .* has changed"):
        run()
