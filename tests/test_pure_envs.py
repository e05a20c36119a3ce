"""`envcore.make_jax` and `wrap_for_training`, on each plugin."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import processes
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import envcore
from envcore.jax_batch import JaxEnv, JaxTask, wrap_for_training

pytestmark = pytest.mark.slow

CARTPOLE, GO1 = "playground/CartpoleBalance-v0", "playground/Go1JoystickFlatTerrain-v0"


def keys_of(*seeds):
    return jnp.stack([jax.random.PRNGKey(seed) for seed in seeds])


def scanned(step, state, actions):
    def once(state, action):
        state = step(state, action)
        return state, state

    return jax.jit(lambda state: jax.lax.scan(once, state, actions)[1])(state)


def draw(*shape, low=-1.0, high=1.0):
    return np.random.default_rng(0).uniform(low, high, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("brax/InvertedPendulum-v0", {}),
        (CARTPOLE, {}),
        (CARTPOLE, {"impl": "mujoco", "num_threads": 2, "model": {"body_mass.cart": 3}}),
        (GO1, {"impl": "mujoco", "command": [0.5, 0, 0], "use_domain_randomization": True}),
    ],
)
def test_equals_make_for_the_same_seed(env_id, options):
    env = envcore.make(env_id, **options, clip_actions=False)
    pure = envcore.make_jax(env_id, **options)
    actions = draw(3, pure.action_size, low=-1.5, high=1.5)
    first = jax.jit(pure.reset)(jax.random.key(7))
    states = scanned(pure.step, first, actions)
    expected = [env.reset(seed=7)[0], *(env.step(action)[:3] for action in actions)]
    found = [
        first.obs,
        *(
            jax.tree.map(lambda x, i=i: x[i], (states.obs, states.reward, states.done))
            for i in range(3)
        ),
    ]
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=2e-3, rtol=1e-3), found, expected)
    assert pure.episode_length == 1000 and 1 / pure.dt == pytest.approx(env.metadata["render_fps"])
    assert pure.observation_size == (
        {"state": (48,), "privileged_state": (123,)} if env_id == GO1 else first.obs.size
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PushT", {}),
        ("PushTKeypoints", {"keypoint_visible_rate": 0.5, "vary": ["block_shape"]}),
        ("PushTImage", {"obs_size": 24}),
        ("GymPushT", {}),
        ("PushTGoal", {"relative_actions": False}),
    ],
)
def test_push_t_equals_its_batch_over_whole_episodes(name, options):
    env_id, seeds = f"pusht/{name}-v0", [0, 5, 2**32 - 1]
    pure = envcore.make_jax(env_id, **options)
    envs = envcore.make_vec(env_id, 3, autoreset_mode="Disabled", **options)
    actions = draw(pure.episode_length, 3, 2, low=100, high=400)
    first = jax.jit(jax.vmap(pure.reset))(keys_of(*seeds))
    states = jax.tree.map(np.array, scanned(jax.vmap(pure.step), first, actions))

    def expect(found, expected):
        jax.tree.map(lambda a, b: assert_array_equal(a, b.astype(a.dtype)), found, expected)

    expect(first.obs, envs.reset(seed=seeds)[0])
    for step, action in enumerate(actions):
        obs, reward, terminated, _, info = envs.step(action)
        found = states.obs, states.reward, states.done, states.metrics["coverage"]
        expect(
            jax.tree.map(lambda x, i=step: x[i], found), (obs, reward, terminated, info["coverage"])
        )
    assert states.metrics["n_contacts"].any() and not jax.config.jax_enable_x64


def test_push_t_gives_nan_for_a_state_or_action_that_is_not_one():
    pure = envcore.make_jax("pusht/PushT-v0")
    states, step = jax.vmap(pure.reset)(keys_of(0, 0, 0, 0)), jax.jit(jax.vmap(pure.step))
    damaged = states.replace(data=states.data.at[0].set(0).at[1, 300].add(2**30))
    after = step(damaged, jnp.full((4, 2), 200.0).at[2, 0].set(jnp.nan))
    assert (
        np.isnan(after.obs[:3]).all() and np.isnan(step(after, jnp.ones((4, 2))).reward[:3]).all()
    )
    assert_array_equal(after.obs[3], step(states, jnp.full((4, 2), 200.0)).obs[3])


def test_a_step_changes_no_state_and_takes_one_repeat():
    options = {"impl": "mujoco", "config_overrides": {"action_repeat": 4, "episode_length": 8}}
    pure, env = envcore.make_jax(CARTPOLE, **options), envcore.make(CARTPOLE, **options)
    state = pure.reset(jax.random.PRNGKey(0))
    before = dict(state.metrics)
    assert pure.step(state, [1.0]).data.time == pytest.approx(pure.dt) == 0.01
    assert all(state.metrics[key] is before[key] for key in before)
    assert state.data.geom_xmat.shape[1:] == (3, 3)  # which the task itself never reads
    batch = wrap_for_training(pure)
    states = scanned(batch.step, jax.jit(batch.reset)(keys_of(0)), jnp.ones((2, 1, 1)))
    env.reset(seed=0)
    assert_allclose(states.reward[:, 0], [env.step([1])[1] for _ in range(2)], rtol=1e-5)
    assert states.info["steps"].ravel().tolist() == [4, 8] and states.done[-1] == 1


class Dot(NamedTuple):
    obs: jax.Array
    reward: jax.Array
    done: jax.Array
    metrics: dict


def dot_at(position):
    return Dot(position, position[0], position[0] > 3, {"root": jnp.sqrt(position[0])})


DRIFT = JaxTask(
    "drift",
    lambda key: dot_at(jax.random.uniform(key, (1,))),
    lambda state, action: dot_at(state.obs + action),
    action_size=1,
    seconds_per_step=0.1,
)


def test_a_training_batch_has_new_starts_final_observations_and_no_nan():
    batch = wrap_for_training(JaxEnv(DRIFT).pure_form(None), episode_length=3)
    pushes = jnp.tile(jnp.array([[0.1], [1.7], [jnp.nan], [-2.0]]), (6, 1, 1))
    first = jax.jit(batch.reset)(keys_of(0, 1, 2, 3))
    first.metrics["reward"], first.info["mine"] = first.reward, first.reward + 7
    states = scanned(batch.step, first, pushes)
    assert states.done.T[:3].tolist() == [[0, 0, 1] * 2, [0, 1] * 3, [1] * 6]
    assert states.info["truncation"].T[:3].tolist() == [[0, 0, 1] * 2, [0] * 6, [1] * 6]
    assert states.info["diverged"].any(axis=0).tolist() == [False, False, True, False]
    assert_allclose(states.info["final_obs"][2, 0], first.obs[0] + 0.3, rtol=1e-6)
    assert len({first.obs[0, 0].item(), *states.obs[2::3, 0, 0].tolist()}) == 3
    assert_allclose(states.info["episode_metrics"]["sum_reward"][5, 0], states.reward[3:, 0].sum())
    shown = (states.obs, states.reward, states.metrics, states.info)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(shown))
    assert (states.info["mine"] == 7).all() and "reward" in states.metrics


def test_a_training_batch_equals_our_own_and_resets_about_once_an_episode():
    resets = []

    def counted(key):
        jax.debug.callback(lambda _: resets.append(1), key)
        return DRIFT.reset(key)

    batch = wrap_for_training(JaxEnv(dataclasses.replace(DRIFT, reset=counted)).pure_form(20))
    pushes = draw(60, 8, 1, low=0, high=0.5)
    states = scanned(batch.step, jax.jit(batch.reset)(keys_of(*range(8))), pushes)
    envs = envcore.jax_batch.JaxVectorEnv(DRIFT, 8, autoreset_mode="SameStep", max_episode_steps=20)
    envs.reset(seed=0)
    assert_allclose(states.obs, [envs.step(push)[0] for push in pushes], rtol=1e-6)
    assert states.done.sum() < len(resets) < 60 * 8 / 4


def test_both_wrappers_randomise_on_the_c_engine():
    from mujoco_playground import wrapper

    def masses(model):
        axes = jax.tree.map(lambda _: None, model).tree_replace({"body_mass": 0})
        return model.replace(body_mass=model.body_mass * jnp.array([[1.0], [4.0]])), axes

    pure = envcore.make_jax(CARTPOLE, impl="mujoco")
    for wrap in (wrap_for_training, wrapper.wrap_for_brax_training):
        batch = wrap(pure, episode_length=9, action_repeat=1, randomization_fn=masses)
        first = jax.jit(batch.reset)(keys_of(0, 0))
        stepped = jax.jit(batch.step).lower(first, jnp.ones((2, 1)))
        gained = (stepped.compile()(first, jnp.ones((2, 1))).obs - first.obs)[:, 3]
        assert gained[0] / gained[1] == pytest.approx(4, rel=0.05)
        assert "envcore_host_call" in stepped.as_text()


def test_playgrounds_registry_keeps_upstreams_defaults():
    from envcore_playground import registry

    config = registry.get_default_config(name := "G1JoystickFlatTerrain")
    config.episode_length = 70
    env = registry.load(name, config=config, config_overrides={"impl": "mujoco"})
    assert env._config.push_config.enable and env.episode_length == 70 and config.impl == "mujoco"
    assert registry.get_default_config(name).impl == "warp" and name in registry.ALL_ENVS
    assert registry.get_domain_randomizer("CheetahRun") is None
    hand = registry.load(name := "LeapCubeReorient", config_overrides={"impl": "mujoco"})
    models, _ = jax.eval_shape(
        lambda: registry.get_domain_randomizer(name)(hand.mjx_model, rng=keys_of(0, 1))
    )
    assert models.body_mass.shape == (2, hand.mj_model.nbody)


def test_what_cannot_be_pure_is_refused_with_the_reason():
    for env_id, options, reason in [
        ("carla/CaRL-v0", {}, "outside simulator"),
        ("CartPole-v1", {}, "Python objects"),
        ("pusht/PushT-v0", {"engine": "pymunk"}, "pymunk"),
        ("pusht/PushT-v0", {"render_mode": "rgb_array"}, "does not draw"),
        ("pusht/PushT-v0", {"legasy": True}, "Did you mean 'legacy'"),
        ("brax/Ant-v0", {"action_repeat": 2}, "wrap_for_training"),
        (CARTPOLE, {"impl": "mujoco", "obs_type": "pixels"}, "drawn outside JAX"),
    ]:
        with pytest.raises(envcore.OptionError, match=reason):
            envcore.make_jax(env_id, **options)
    pure = envcore.make_jax("pusht/PushT-v0")
    with pytest.raises(envcore.OptionError, match="PRNGKey"):
        pure.reset(0)
    with pytest.raises(envcore.ActionError, match="shape"):
        pure.step(pure.reset(jax.random.PRNGKey(0)), jnp.ones(3))


@pytest.mark.parametrize(
    ("env_id", "options"), [("pusht/PushT-v0", {}), (CARTPOLE, {"impl": "mujoco"})]
)
def test_a_tracer_in_an_ordinary_env_points_to_make_jax(env_id, options):
    for env in (envcore.make(env_id, **options), envcore.make_vec(env_id, 2, **options)):
        env.reset(seed=0)
        with pytest.raises(envcore.ActionError, match=r"envcore\.make_jax"):
            jax.jit(env.step)(env.action_space.sample())
        with pytest.raises(envcore.OptionError, match=r"envcore\.make_jax"):
            jax.jit(lambda seed, env=env: env.reset(seed=seed))(0)


def test_push_t_loads_jax_only_when_it_is_asked_for():
    code = """
    import sys, envcore
    envcore.make("pusht/PushT-v0").reset(seed=0)
    print("jax" in sys.modules)
    sys.modules["jax"] = None
    try:
        envcore.make_jax("pusht/PushT-v0")
    except envcore.SetupError as error:
        print(error)"""
    assert processes.printed_by(code) == "False\nmake_jax needs JAX. Run: pip install jax\n"


def test_a_single_number_is_an_action_of_size_one():
    env = envcore.make_jax(CARTPOLE, impl="mujoco")
    first, step = jax.jit(env.reset)(jax.random.PRNGKey(0)), jax.jit(env.step)
    assert (step(first, 0.5).obs == step(first, jnp.array([0.5])).obs).all()
